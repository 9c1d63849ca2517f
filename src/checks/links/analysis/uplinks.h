/* Finds slow uplinks and the bisection bandwidth, from the rounds in which every pair crosses leaves. Only flows
 * between good ports count. Each is compared with what healthy uplinks would have given it under the same load. */
#pragma once

#include "checks/links/analysis/analysis.h"

/* Call it when the health of the ports is known. */
void analysis_find_slow_uplinks(struct link_analysis *analysis);
/* Whether no round has had all of the leaf's ports sending across its uplink at once. */
bool leaf_is_underloaded(const struct link_analysis *analysis, const struct leaf_state *leaf);
/* Whether the leaf's ports were paired across leaves, and none of those pairs could be measured. */
bool leaf_was_missed(const struct leaf_state *leaf);
