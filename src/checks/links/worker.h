/* What a worker does for the links check: one end of a link between two nodes, or one GPU among those of a node. */
#pragma once

#include "agent/task.h"

struct link_end_task {
    LIST(struct nic) nics;
};

struct link_task {
    int backend;
    double duration_s, patience_s;
    bool use_busy_gpus;
    bool duplex;                     /* both directions at once, and not one after the other */
    LIST(struct link_end_task) ends; /* one for each process; none within a node */
};

extern const struct shape link_task_shape;
extern const struct task_type link_task_type;

/* How far a process got. A failure from LINK_READY on is the link's. */
enum link_stage { LINK_STARTED, LINK_OPENED, LINK_READY, LINK_PINGED, LINK_FLOWED };

/* Its reports go to `on_fact`, from every process. Each is an object with some of:
 *   stage                        an enum link_stage
 *   from, to                     processes, with latency_us, gbs or cpu_wait
 *   lost                         small packets that it had to send again
 *   resent                       how often its RDMA device sent a packet again while it streamed
 *   unconfirmed                  why its NICs' counters do not bear the traffic out
 *   counters                     a list of struct tally */
void link_task_run(const struct link_task *task, int64_t gpu, struct bootstrap *bootstrap,
                   const struct task_events *events);
