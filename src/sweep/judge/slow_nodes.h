/* Finds the nodes that made a collective slow. It runs the search of node_search.h on the sweeps that were measured for
 * it. */
#pragma once

#include "base/text.h"
#include "judge/findings.h"
#include "sweep/judge/bandwidth.h"
#include "sweep/judge/node_search.h"

/* The search numbers the nodes as the sweep lists them. It has no next round if the sweep needs no search. */
struct node_search locate_slow_nodes(const struct facts *facts, const struct catalog *catalog,
                                     const struct sweep *sweep);
/* Whether a group with that many of the sweep's nodes must use the ring algorithm. Between few nodes, NCCL's other
 * algorithms for all_reduce send less data, and so may hide a slow NIC. */
bool group_takes_ring(const struct sweep *sweep, size_t nodes);
/* Call it for a sweep with low bandwidth, which `evidence` describes. It appends what the search showed to `evidence`.
 * Returns true if it added the findings itself: for the nodes at fault, or for an intermittent slowdown. */
bool judge_slow_nodes(struct judge *judge, const struct sweep *sweep, const struct bandwidth *bandwidth,
                      struct text *evidence);
