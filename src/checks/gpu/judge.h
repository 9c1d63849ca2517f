/* Judging each GPU by itself. docs/gpu.md has the lines and their reasons. */
#pragma once

#include "base/text.h"
#include "judge/findings.h"

/* What a figure is held against. Each line is a share of `value`. */
struct bar {
    enum { BAR_NONE, BAR_PLAN, BAR_MODEL, BAR_REACHED, BAR_PEERS } kind;
    double value, warn_under, fail_under;
};

/* For each figure of a test, the bar that it does worst against. */
struct gpu_bars {
    struct bar of[FIGURE_COUNT];
};

/* gpu_bars.c */
/* Fills in each test's `expected`, `lines`, `basis` and `peers`. Returns the tests' bars, for the caller to free. */
struct gpu_bars *judge_set_gpu_bars(struct judge *judge);
enum status status_against(const struct bar *bar, double figure);
/* The status of something that has kept this share of its speed. */
enum status status_of_kept(double kept);

/* gpus.c: fills in what the judge sets in the result's tests. */
void judge_gpus(struct judge *judge);
/* The order's minimums that no GPU was held against. */
void judge_unmet_gpu_minimums(struct judge *judge);
void judge_add_gpus_summary(struct text *line, const struct result *result);

/* gpu_faults.c: what a test shows besides its figures. */
void judge_gpu_bits(struct judge *judge, const struct gpu_test *test);
void judge_gpu_errors(struct judge *judge, const struct gpu_test *test);
void judge_gpu_stops(struct judge *judge, const struct gpu_test *test);
