/* Measures how much the readings vary, and decides whether that is too much to judge them. */
#pragma once

#include "checks/links/analysis/analysis.h"

/* Sets `scatter`. Call it after analysis_screen_ports. */
void analysis_measure_scatter(struct link_analysis *analysis);
/* Whether the readings vary too much to distinguish a slightly slow port from a healthy one. */
bool analysis_is_noisy(const struct link_analysis *analysis);
/* Whether the rail's rates vary too much to blame any part for a low one. */
bool rail_is_unsteady(const struct link_analysis *analysis, const struct rail_state *rail);
