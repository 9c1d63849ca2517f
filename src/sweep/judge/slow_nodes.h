/* Which nodes are behind a collective that was slow between nodes: the search, read from the sweeps that it ran. */
#pragma once

#include "base/text.h"
#include "judge/findings.h"
#include "sweep/judge/bandwidth.h"
#include "sweep/judge/node_search.h"

/* Its nodes are numbered as in the sweep's list. It has no next round if the sweep needs no search. */
struct node_search locate_slow_nodes(const struct facts *facts, const struct catalog *catalog,
                                     const struct sweep *sweep);
/* Whether a group of that many of the sweep's nodes is to run by ring. NCCL's other algorithms for all_reduce send less
 * between few nodes, and so may hide a slow NIC. */
bool group_takes_ring(const struct sweep *sweep, size_t nodes);
/* For a sweep whose bandwidth is low, which `seen` describes. It adds to `seen` what the search showed. True if it made
 * the findings: of the nodes at fault, or of a slowness that comes and goes. */
bool judge_slow_nodes(struct judge *judge, const struct sweep *sweep, const struct bandwidth *bandwidth,
                      struct text *seen);
