/* One rank's measurement of one size, and how all ranks' become a figure of the table. */
#pragma once

#include "model/sweep.h"

struct sample {
    double time_us;        /* until its own work ended */
    double thread_time_us; /* until that of all its thread's ranks ended, which is what nccl-tests times */
    double cpu_time_us;
    int64_t wrong;
    real_list iterations_us;
};

extern const struct shape sample_shape;

/* `samples` is an array of every rank's, in order. Bandwidth is that of a group of `ranks` moving `bytes`. */
bool samples_merge(const json_t *samples, const struct sweep_options *options, enum collective collective,
                   int64_t ranks, int64_t bytes, struct timing *timing, struct error *err);
