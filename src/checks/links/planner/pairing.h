/* The ways of pairing the ports of one rail, which the planner's files share. */
#pragma once

#include "checks/links/analysis/analysis.h"
#include "checks/links/planner/planner.h"

struct planner {
    const struct link_analysis *analysis;
    const struct rail_state *rail;
    pairing_list *round;
    bool *taken; /* by port: it is paired in this round, or absent */
    bool from_gpus, all_pairs;
};

void planner_pair(const struct planner *planner, size_t first, size_t second, enum purpose purpose);
/* Whether the port is free in this round and not known to be dead. A dead port would only delay the round. */
bool planner_can_screen(const struct planner *planner, size_t port);
/* How often the two ports have met, not counting duplex readings and those from host memory. */
int planner_meetings(const struct planner *planner, size_t port, size_t other);

/* pair_everyone.c */
/* Pairs neighbours, and different ones in each round. `purpose` is PURPOSE_NEIGHBOUR or PURPOSE_REPEAT. */
void pair_neighbours(const struct planner *planner, enum purpose purpose);
void pair_across(const struct planner *planner);
/* Plans one round of the test of all pairs, without the pairs that have already met. */
void pair_round_robin(const struct planner *planner, size_t turn);
/* The order depends only on `state`, so that a run can be repeated. */
void planner_shuffle(int64_t *items, size_t count, uint64_t *state);

/* pair_duplex.c. Each of these adds no pair once the rail has had enough rounds of its kind. */
void pair_duplex_screening(const struct planner *planner);
/* Pairs the ports that may be behind a slow uplink with the other ports. */
void pair_duplex_search(const struct planner *planner);

/* pair_suspects.c */
void pair_suspects(const struct planner *planner);
