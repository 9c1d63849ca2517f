/* Finds the ports that are fast in some readings, and slow or dead in others. A slowdown involves two ports and a path.
 * So a port is blamed only if the path is known to be good, the partner is cleared, and chance does not explain the
 * slowdowns. */
#pragma once

#include "checks/links/analysis/analysis.h"

/* Sets each port's `slowdowns`. */
void analysis_find_intermittent(struct link_analysis *analysis);
bool analysis_is_slowdown(const struct link_analysis *analysis, size_t index);
/* Whether the reading failed, or is far under the usual rate. */
bool analysis_is_severe(const struct link_analysis *analysis, size_t index);
/* Whether the reading is a slowdown that neither other flows nor the path explain. */
bool analysis_is_unexplained_slowdown(const struct link_analysis *analysis, size_t index);
/* Whether the port has too many unresolved slowdowns to pass. */
bool port_has_many_slowdowns(const struct port_state *port);

static inline bool rail_is_congested(const struct rail_state *rail)
{
    return rail->congested_flows > 1;
}
