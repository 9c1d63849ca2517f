/* Ranks that another program started: mpirun, srun, torchrun or a workload of Kubernetes. Rank 0 is the operator's
 * command. Each other rank connects to it, starts an agent, and carries that agent's line. */
#pragma once

#include "model/plan.h"
#include "net/control_conn.h"

#define MUSTER_NAME "muster"

/* In times the node timeout: ranks start far apart when each has an image to load. */
enum { MUSTER_PATIENCE = 4 };

struct world {
    int64_t rank, size;
    const char *starter;
    bool under_srun;
    /* For pods: */
    const char *first_host; /* which may not resolve yet */
    bool first_is_idle;     /* it has no agent, as an MPIJob's launcher has no GPUs */
};

/* False unless this process is a rank. */
bool world_find(struct world *world);

/* False unless this process is that of a pod which `render` described. */
bool world_find_pods(struct world *world);
/* How a rank tells rank 0 where it is. */
json_t *world_greeting(const struct world *world);

/* Where rank 0 listens, and the secret of the connections to it. */
struct muster {
    struct conn_params terms;
    struct listener *listener; /* rank 0's */
    json_t *place;             /* the others' */
    struct ports ports;
    bool guessable; /* the secret comes from facts about the job that others may learn */
};

/* Every rank calls it. `events` are for rank 0's listener. */
bool muster_open(struct muster *muster, const struct world *world, const struct request *request, uv_loop_t *loop,
                 const struct conn_events *events, void *owner, struct error *err);

/* Gives it the place that the world's `first_host` has now. */
bool muster_locate(struct muster *muster, const struct world *world, struct error *err);

/* rank.c: all that a rank other than 0 does. */
bool rank_serve(const struct world *world, const struct request *request, struct error *err);
