/* The ranks of one process, and the threads that drive them. Shared by task.c, sweep.c and timing.c. */
#pragma once

#include <pthread.h>

#include "node/affinity.h"
#include "sweep/worker/sample.h"
#include "sweep/worker/verify.h"
#include "sweep/worker/worker.h"

struct team {
    const struct sweep_task *task;
    const struct sweep_options *options;
    const struct backend *backend;
    struct bootstrap *bootstrap;
    const struct task_events *events;
    struct affinity affinity;

    size_t rank_count, lane_count;
    struct rank *ranks;
    struct device *devices;
    struct sample (*samples)[2]; /* of the row in hand: out of place, in place */
    json_t *addresses;           /* of this process's group */
    int64_t max_bytes;           /* after the cut to memory */
    int64_t (*free_bytes)[4];    /* for -M: at first, once connected, with buffers, at the end */

    int64_t iters;            /* of the row in hand: the options', or fewer to keep the pace */
    int64_t pace_limit_bytes; /* the size at which the pace ended the sweep, or 0 */
    double previous_s;        /* an operation's time in the row before */

    /* In the first process. */
    double busbw_sum_gbs;
    int64_t timings, failed_checks;

    pthread_mutex_t lock;
    pthread_cond_t moved;
    size_t arrived, meetings;
    bool failed;
};

/* One thread and its ranks. */
struct lane {
    struct team *team;
    pthread_t thread;
    size_t first, count;
    struct rank *ranks;
    char **send, **receive, **sync; /* a buffer for each rank */
    struct verifier *verifiers;
    struct call *calls; /* room for one iteration's */
    double allowed_s;
    int64_t checks; /* so far, to give each its own data */

    /* The row in hand. */
    enum datatype type;
    enum redop op;
    int64_t root, asked_bytes;
};

/* Waits for the process's other threads; the last to arrive then does `action`, if any, for all. False if it or any
 * thread has failed. */
bool lane_meet(struct lane *lane, bool (*action)(struct lane *lane, struct error *err), struct error *err);
/* Reports the first failure of the process, and releases every thread. */
void team_fail(struct team *team, const struct rank *ranks, size_t count, const struct error *err);
/* Waits for every thread of every process. */
bool lane_meet_all(struct lane *lane, struct error *err);
/* Says what comes next, and allows it the time that starting NCCL takes, beyond the timeout. */
void team_announce_setup(const struct team *team, const char *doing);
/* Starts the lane's deadline afresh. */
void lane_start_deadline(struct lane *lane);

/* sweep.c: every type, operation, root and size. */
bool lane_sweep(struct lane *lane, struct error *err);

/* timing.c: the row in hand. */
struct call lane_call(const struct lane *lane, size_t index, bool in_place, int64_t iteration);
bool lane_warm_up(struct lane *lane, struct error *err);
bool lane_measure(struct lane *lane, bool in_place, struct error *err);
