/* Holding a sweep's peak against the plan's minimum, or against every machine and collective that it might be. */
#pragma once

#include "judge/expected_hardware.h"
#include "sweep/expected/thresholds.h"

/* Off the GPUs' own paths, an operation that is shorter than this says little about bandwidth. */
#define LEAST_PEAK_US 50e3

enum bandwidth_outcome {
    BANDWIDTH_UNCLAIMED, /* host memory within a node; or no rows, or one rank */
    BANDWIDTH_MET,
    BANDWIDTH_SOMEWHAT_LOW,
    BANDWIDTH_UNDER_DERIVED, /* too low to pass, but no measurement backs the line, so it does not fail */
    BANDWIDTH_LOW,
    BANDWIDTH_IMPOSSIBLE,
    BANDWIDTH_TOO_SMALL,
    BANDWIDTH_NO_EXPECTATION,
};

struct bandwidth {
    enum bandwidth_outcome outcome;
    int64_t bytes;    /* the largest size */
    double busbw_gbs; /* out of place at that size: the median of repeats, or under a hard line their worst */
    struct expectation expectation;
    double line_gbs;    /* the least figure that exits 0, by the order or the catalogue; or NaN */
    double fabric_gbit; /* with no expectation: what the figure would be right for, or NaN */
    const struct gpu_model *gpu;
};

struct bandwidth bandwidth_assess(const struct facts *facts, const struct catalog *catalog, const struct sweep *sweep);
bool bandwidth_is_low(enum bandwidth_outcome outcome);
/* Whether it is too low to exit 0. */
bool bandwidth_is_under_line(enum bandwidth_outcome outcome);
/* The smallest size that shows peak bandwidth on the GPUs' own paths. */
int64_t bandwidth_peak_from_bytes(const struct bandwidth *bandwidth);
/* Whether the sweep is off the GPUs' own paths. Its rate may then be anything, so only time tells a large size. */
bool sweep_peaks_by_time(const struct sweep *sweep);
/* The figure at the largest size: the median of its repeats. NaN without rows. */
double sweep_peak_gbs(const struct sweep *sweep);
/* The row's bus bandwidth, as it is judged. */
double row_busbw_gbs(const struct sweep *sweep, const struct row *row);
/* The same, but of the slower placement where both should reach it. */
double row_least_busbw_gbs(const struct sweep *sweep, const struct row *row);
