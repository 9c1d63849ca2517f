/* What the planner's files share: the ways of pairing the ports of one rail. */
#pragma once

#include "base/round_robin.h"
#include "checks/links/analysis/analysis.h"
#include "checks/links/planner/planner.h"

struct planner {
    const struct link_analysis *analysis;
    const struct rail_view *rail;
    pairing_list *round;
    bool *taken; /* by port: paired in this round, or absent */
    bool from_gpus, all_pairs;
};

void planner_pair(const struct planner *planner, size_t first, size_t second, enum purpose purpose);
/* It is free in this round, and is not known to carry nothing, which would hold a round up for no gain. */
bool planner_can_screen(const struct planner *planner, size_t port);
/* In which each direction was measured by itself. */
int planner_meetings(const struct planner *planner, size_t port, size_t other);

/* pair_everyone.c */
/* Neighbours, and other ones in each round. The purpose is PURPOSE_NEAR or PURPOSE_REPEAT. */
void pair_near(const struct planner *planner, enum purpose purpose);
void pair_across(const struct planner *planner);
/* A turn of all pairs, without those that have met. */
void pair_in_turn(const struct planner *planner, size_t turn);
/* Shuffles in a way that `state` decides, so that a run can be repeated. */
void planner_shuffle(int64_t *items, size_t count, uint64_t *state);

/* pair_splits.c: every port in both directions at once. Each adds no pair once the rail has had enough of its kind. */
void pair_screening_split(const struct planner *planner);
/* The ports that may lie behind a thin uplink, with the others. */
void pair_testing_split(const struct planner *planner);

/* pair_suspects.c */
void pair_suspects(const struct planner *planner);
