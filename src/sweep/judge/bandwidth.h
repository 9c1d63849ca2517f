/* Compares a sweep's peak bandwidth with the plan's minimum, or with what is expected of each machine type and
 * collective that the sweep may be. */
#pragma once

#include "judge/expected_hardware.h"
#include "sweep/expected/thresholds.h"

/* In host memory and over sockets, an operation that is shorter than this says little about bandwidth. */
#define LEAST_PEAK_US 50e3

enum bandwidth_outcome {
    BANDWIDTH_NO_THRESHOLD, /* no threshold applies: host memory within a node, no rows, or one rank */
    BANDWIDTH_MET,
    BANDWIDTH_SOMEWHAT_LOW,
    BANDWIDTH_UNDER_DERIVED, /* too low to pass, but it does not fail, because the threshold is only derived */
    BANDWIDTH_LOW,
    BANDWIDTH_IMPOSSIBLE,
    BANDWIDTH_TOO_SMALL,
    BANDWIDTH_NO_EXPECTATION,
};

struct bandwidth {
    enum bandwidth_outcome outcome;
    int64_t bytes;    /* the largest size */
    double busbw_gbs; /* out of place at that size: the median of repeats, or the worst if a minimum is set */
    struct expectation expectation;
    double threshold_gbs; /* the lowest bandwidth that gives exit code 0, or NaN */
    double fabric_gbit;   /* if nothing is expected: the fabric rate that would fit the result, or NaN */
    const struct gpu_model *gpu;
};

struct bandwidth bandwidth_assess(const struct facts *facts, const struct catalog *catalog, const struct sweep *sweep);
bool bandwidth_is_low(enum bandwidth_outcome outcome);
/* Whether the bandwidth is too low for exit code 0. */
bool bandwidth_is_under_threshold(enum bandwidth_outcome outcome);
/* The smallest size that shows peak bandwidth over NVLink or RDMA. */
int64_t bandwidth_peak_from_bytes(const struct bandwidth *bandwidth);
/* Whether the sweep ran in host memory or over sockets. Its rate can't be predicted then, so only the time of an
 * operation shows whether a size is large enough. */
bool sweep_peaks_by_time(const struct sweep *sweep);
/* The bus bandwidth at the largest size, as the median of its repeats. NaN without rows. */
double sweep_peak_gbs(const struct sweep *sweep);
/* The row's bus bandwidth, as it is judged. */
double row_busbw_gbs(const struct sweep *sweep, const struct row *row);
/* The same, but the slower of out of place and in place, if both should reach the expected bandwidth. */
double row_least_busbw_gbs(const struct sweep *sweep, const struct row *row);
