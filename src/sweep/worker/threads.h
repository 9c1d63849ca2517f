/* The ranks of one worker process, and the threads that drive them. Shared by worker.c, sizes.c and timing.c. */
#pragma once

#include <pthread.h>

#include "node/affinity.h"
#include "sweep/worker/sample.h"
#include "sweep/worker/verify.h"
#include "sweep/worker/worker.h"

struct sweep_worker {
    const struct sweep_task *task;
    const struct sweep_options *options;
    const struct backend *backend;
    struct bootstrap *bootstrap;
    const struct task_events *events;
    struct affinity affinity;

    size_t rank_count, thread_count;
    struct rank *ranks;
    struct device *devices;
    struct sample (*samples)[2]; /* of the current row, for each rank: out of place, in place */
    json_t *addresses;           /* of this process's group */
    int64_t max_bytes;           /* as far as free memory allows */
    int64_t (*free_bytes)[4];    /* for -M: at the start, once connected, with buffers, at the end */

    int64_t iters;            /* of the current row. A paced sweep may run fewer than the options ask for */
    int64_t pace_limit_bytes; /* the size at which a paced sweep ended, or 0 */
    double previous_s;        /* the time of one operation in the previous row */

    /* Only the first process keeps these totals. */
    double busbw_sum_gbs;
    int64_t timings, failed_checks;

    /* The barrier between the threads. */
    pthread_mutex_t lock;
    pthread_cond_t released;
    size_t arrived, barriers_passed;
    bool failed;
};

/* One thread and its ranks. */
struct sweep_thread {
    struct sweep_worker *worker;
    pthread_t handle;
    size_t first, count;
    struct rank *ranks;
    char **send, **receive, **sync; /* a buffer for each rank */
    struct verifier *verifiers;
    struct call *calls; /* space for the calls of one iteration */
    double allowed_s;
    int64_t checks; /* the number so far, which gives each check different data */

    /* The current row. */
    enum datatype type;
    enum redop op;
    int64_t root, asked_bytes;
};

/* Waits for the other threads of the process. The last to arrive runs `action`, if it is not NULL. Returns false if the
 * action or any thread has failed. */
bool thread_barrier(struct sweep_thread *thread, bool (*action)(struct sweep_thread *thread, struct error *err),
                    struct error *err);
/* Reports the first failure of the process, and releases every thread. */
void sweep_worker_fail(struct sweep_worker *worker, const struct rank *ranks, size_t count, const struct error *err);
/* Waits for every thread of every process. */
bool global_barrier(struct sweep_thread *thread, struct error *err);
/* Tells the agent which step of the setup comes next. The step gets the timeout plus the time to start NCCL. */
void announce_setup_step(const struct sweep_worker *worker, const char *doing);
/* Sets the deadline of the thread's ranks to `allowed_s` from now. */
void thread_reset_deadline(struct sweep_thread *thread);

/* sizes.c: measures every type, operation, root and size. */
bool thread_run_sweep(struct sweep_thread *thread, struct error *err);

/* timing.c: these work on the current row. */
struct call thread_make_call(const struct sweep_thread *thread, size_t index, bool in_place, int64_t iteration);
bool thread_warm_up(struct sweep_thread *thread, struct error *err);
bool thread_measure(struct sweep_thread *thread, bool in_place, struct error *err);
