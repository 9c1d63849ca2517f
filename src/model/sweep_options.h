/* The settings of one sweep: the flags and variables of nccl-tests, and a few of ours. */
#pragma once

#include "base/shape.h"
#include "model/collective.h"
#include "model/datatype.h"

enum { AVERAGE_RANK0, AVERAGE_MEAN, AVERAGE_LEAST, AVERAGE_GREATEST };
enum { BLOCKING_NONE, BLOCKING_WAIT_AND_BARRIER, BLOCKING_WAIT, BLOCKING_EACH_ITERATION };
enum { REGISTER_NONE, REGISTER_LOCAL, REGISTER_SYMMETRIC };
enum split { SPLIT_AND, SPLIT_OR, SPLIT_MOD, SPLIT_DIV };

extern const char *const split_names[];

/* The `pace_s` for paths whose rate can't be predicted: host memory between nodes, and sockets. */
#define SWEEP_PACE_S 0.5

struct sweep_options {
    int64_t min_bytes, max_bytes, step_bytes, step_factor;
    int64_t gpus, threads;
    int64_t iters, warmup_iters, agg_iters, cycles, check_iters;
    int type, op;
    int64_t root;
    bool all_roots;
    int64_t average, blocking, graph_launches, registration, unalign, cta_policy;
    bool parallel_init, report_cputime, report_timestamps, report_memory, null_stream;
    bool per_iter;
    int64_t per_iter_skip;
    double timeout_s; /* for each wait; 0 means no timeout */

    int split; /* NCCL_TESTS_SPLIT */
    int64_t split_by;
    int64_t first_device;     /* NCCL_TESTS_DEVICE */
    double min_avg_busbw_gbs; /* NCCL_TESTS_MIN_BW */

    /* A time limit for each size, which makes this a "paced" sweep. A size gets only the iterations that fit in this
     * time, and the sweep ends at the first size that takes long enough to show the bandwidth. */
    double pace_s;
    bool percentiles;   /* time each iteration, even without `per_iter` */
    double slowest_gbs; /* each timeout grows by the time that the data needs at this rate, so slow is not hung */
};

extern const struct shape sweep_options_shape;

/* The defaults of nccl-tests. */
void sweep_options_default(struct sweep_options *options);
/* Refuses settings that contradict each other or the collective. */
bool sweep_options_check(const struct sweep_options *options, enum collective collective, struct error *err);
/* The seconds, on top of the timeout, that `ranks` get to start NCCL and to first run a collective. */
double sweep_start_allowance_s(int64_t ranks);
double sweep_first_use_allowance_s(enum collective collective, int64_t ranks);
int64_t sweep_next_bytes(const struct sweep_options *options, int64_t bytes);
/* The group that a process joins; 0 without a split. */
int64_t sweep_group(const struct sweep_options *options, int64_t process);
/* Whether an average bus bandwidth fails NCCL_TESTS_MIN_BW. The threshold is 90% of that variable. */
bool sweep_average_too_low(const struct sweep_options *options, double avg_busbw_gbs);
