/* Finds the ports behind a slow uplink, on a rail without a topology. In a duplex round that fills the uplink, a flow
 * is low if one of its ports is behind the uplink and the other is not. So the group is the set of ports that best fits
 * the flows. The planner then pairs its members with ports outside it, until each member is shown to be low more often
 * than colliding routes explain. */
#pragma once

#include "checks/links/analysis/analysis.h"

/* Sets each rail's `group` and each port's `membership`. */
void analysis_find_uplink_groups(struct link_analysis *analysis);

static inline bool analysis_is_in_group(const struct link_analysis *analysis, size_t port)
{
    return analysis->ports[port].membership == IN_GROUP && analysis_rail(analysis, port)->group.members > 1;
}

/* Whether the search has used all its rounds, and some ports are still low too often to be cleared. */
static inline bool rail_group_is_undecided(const struct rail_state *rail)
{
    return rail->group.members < 2 && rail->group.likely && rail->duplex_rounds.count >= MAX_DUPLEX_ROUNDS;
}

/* How many duplex rounds the rail takes even if nothing is slow. Three ports take none, because at most one flow can
 * cross an uplink. */
static inline size_t rail_screening_duplex_rounds(const struct rail_state *rail)
{
    if (!rail->has_unknown_switch || rail->count < 4 || rail->cpu_bound)
        return 0;
    return MIN((rail->count + 1) / 2, MAX_SCREENING_DUPLEX_ROUNDS);
}
