/* One rank's measurement of one size, and how the measurements of all ranks are merged into a row of the table. */
#pragma once

#include "model/sweep.h"

struct sample {
    double time_us;        /* until its own work ended */
    double thread_time_us; /* until all ranks of its thread had finished, which is what nccl-tests times */
    double cpu_time_us;
    int64_t wrong;
    real_list iterations_us;
};

extern const struct shape sample_shape;

/* `samples` is an array with each rank's sample, in rank order. The bandwidth is that of a group of `ranks` that moves
 * `bytes`. */
bool samples_merge(const json_t *samples, const struct sweep_options *options, enum collective collective,
                   int64_t ranks, int64_t bytes, struct timing *timing, struct error *err);
