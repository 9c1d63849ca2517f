/* Checks whether colliding routes really explain the slowdowns that look like collisions. Two faulty ports that slow
 * down at the same time look the same, but then no other port of the rail does. */
#pragma once

#include "checks/links/analysis/analysis.h"

/* Sets each port's `not_collisions`. Call it after analysis_find_slow_uplinks. */
void analysis_check_collisions(struct link_analysis *analysis);
/* Whether the reading is a severe slowdown that is not explained by the plan's oversubscription, a faulty port or a
 * slow uplink. */
bool analysis_needs_collision(const struct link_analysis *analysis, size_t index);
