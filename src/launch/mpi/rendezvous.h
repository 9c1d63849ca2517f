/* How the ranks of a job find rank 0, when mpirun, srun, torchrun or a Kubernetes workload has started them.
 *
 * Rank 0 is the operator's command. Each other rank connects to it, starts an agent, and relays between the two. */
#pragma once

#include "agent/message.h"
#include "model/plan.h"

/* How many node timeouts a rank waits for rank 0. Ranks start far apart when each has to load an image. */
enum { RENDEZVOUS_TIMEOUTS = 4 };

/* What the environment variables say about this rank. */
struct mpi_env {
    int64_t rank, size;
    const char *starter; /* the program that started the ranks */
    bool under_srun;
    /* Only for pods. */
    const char *first_host; /* the host name of rank 0. It may not be in DNS yet */
    bool first_is_idle;     /* rank 0 has no agent, because the launcher pod of an MPIJob has no GPUs */
};

/* Returns false unless this process is a rank. */
bool mpi_env_read(struct mpi_env *env);
/* Returns false unless this process runs in a pod that `shakedown render` described. */
bool mpi_env_read_pod(struct mpi_env *env);
/* Stores this rank's MESSAGE_RANK_HELLO in `slot`, as message_keep does. */
void mpi_env_make_hello(const struct mpi_env *env, struct message **slot);

struct rendezvous {
    struct conn_params params;
    struct listener *listener; /* only on rank 0 */
    struct listen_addrs addrs; /* where rank 0 listens. Only on the other ranks */
    struct ports ports;
    bool weak_secret; /* the secret is derived from facts about the job that others may learn */
};

/* Every rank calls it. `events` are for rank 0's listener. The caller frees `addrs` and destroys `listener`. */
bool rendezvous_open(struct rendezvous *rendezvous, const struct mpi_env *env, const struct request *request,
                     uv_loop_t *loop, const struct conn_events *events, void *owner, struct error *err);
/* Looks up the host of rank 0 in DNS, and fills `addrs`. */
bool rendezvous_resolve(struct rendezvous *rendezvous, const char *host, struct error *err);

/* In rank.c. The whole life of a rank other than 0. */
bool rank_serve(const struct mpi_env *env, const struct request *request, struct error *err);
