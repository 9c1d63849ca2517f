/* The thresholds that several files of the links check share. A share is a fraction, where 1 is the full rate. */
#pragma once

/* A port with this score or more never fails. */
#define TOLERATED_SHARE 0.95
/* The usual rate and the noise are computed from the ports that have reached this score. */
#define TYPICAL_SHARE 0.975
/* These two apply to rates that are compared with the line rate or with the plan, and not with other ports. */
#define SLOW_SHARE 0.9
#define FAIL_SHARE 0.8
/* A flow between good ports is measured again if its score is under this. */
#define LOW_FLOW_SHARE 0.8
/* A flow under this score is slow, however much noise there is. */
#define VERY_SLOW_SHARE 0.25
/* Where the CPU limits the rate, healthy nodes differ by this much. */
#define CPU_BOUND_SHARE 0.7

/* With more noise than this, a port that is over 10% slow could pass. */
#define MAX_NOISE 0.03
/* A port fails when it is this many standard deviations under TOLERATED_SHARE. */
#define FAILING_SIGMAS 2
#define MIN_PASSING_SHARE (TOLERATED_SHARE - FAILING_SIGMAS * MAX_NOISE)
/* If repeats of the same reading differ by more than this, no rate can be judged. */
#define MAX_SCATTER 0.15

/* In a normal distribution, 50% and 80% of the values lie within this many standard deviations of the mean. */
#define NORMAL_P50 0.674
#define NORMAL_P80 1.28

/* This many pairs or fewer do not congest a fabric. */
enum { FEW_PAIRS = 2 };
enum { MAX_ACROSS_ROUNDS = 8 };
enum { MAX_SCREENING_DUPLEX_ROUNDS = 4, MAX_DUPLEX_ROUNDS = 24 };
