/* Finds pairs of good ports that are slow together, also when nothing else is running. */
#pragma once

#include "checks/links/analysis/analysis.h"

/* Whether the reading is between good ports, and crosses no uplink that is slow or suspect. */
bool analysis_is_on_clean_path(const struct link_analysis *analysis, size_t index);
/* Counts the readings on an idle fabric that have the same sender and receiver. `best` gets their highest score. */
int analysis_idle_repeats(const struct link_analysis *analysis, const struct reading *reading, double *best);
/* Whether the reading's ports are good, and were slow together twice on an idle fabric. `best` is as above. */
bool analysis_is_slow_path(const struct link_analysis *analysis, size_t index, double *best);
bool rail_has_slow_path(const struct link_analysis *analysis, const struct rail_state *rail);
