/* What a worker does for the gpu check, and for the soak's compute: one GPU, or one node's CPUs, by itself. */
#pragma once

#include "agent/task.h"
#include "model/records/gpu_test.h"

struct burn_task {
    int backend;
    bool only_load; /* and no copies, pattern test or other precisions */
    double load_s;
    int64_t passes, memory_bytes; /* of the pattern test; an UNKNOWN size is nearly all that is free */
    int64_t turns;                /* the most GPUs that any node has */
    double patience_s;
    bool use_busy_gpus;
    string_list neighbours; /* the PCI addresses of the node's GPUs that are to get load */
};

extern const struct shape burn_task_shape;
extern const struct task_type burn_task_type;

/* Gives `on_fact` a `struct gpu_test` after each step; the last one is all that counts. On GPUs, every worker of the
 * run meets the others at the bootstrap's barrier as often as they do. */
void burn_task_run(const struct burn_task *task, int64_t ordinal, struct bootstrap *bootstrap,
                   const struct task_events *events);
