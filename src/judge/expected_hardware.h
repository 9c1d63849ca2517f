/* What the plan and its platform ask of a sweep or a node. */
#pragma once

#include "model/facts.h"

/* Its own, or those that its table fits. */
void sweep_possible_collectives(const struct sweep *sweep, choice_list *collectives);
/* The plan's limits for the sweep. Where its collective or nodes are unknown, the strictest that might apply. */
struct limits sweep_limits(const struct facts *facts, const struct sweep *sweep);
/* The platform's machines that have such a GPU (or any, for NULL), each under what the plan ordered. Without any,
 * what the plan ordered alone. They borrow their strings. */
typedef LIST(struct machine) machine_list;
void ordered_machines(const struct facts *facts, const struct catalog *catalog, const char *gpu,
                      machine_list *machines);
/* The least of each count and rate that those machines allow. */
struct machine least_ordered_machine(const struct facts *facts, const struct catalog *catalog, const char *gpu);
/* The same two for a node that was probed, which tells apart machines that have the same GPU. */
void node_machines(const struct facts *facts, const struct catalog *catalog, const struct inventory *node,
                   machine_list *machines);
struct machine node_machine(const struct facts *facts, const struct catalog *catalog, const struct inventory *node);
/* What the plan or its platform expects in place of such a GPU, for the caller to free; NULL if it is as ordered. */
char *gpu_ordered_instead(const struct facts *facts, const struct catalog *catalog, const char *gpu);
