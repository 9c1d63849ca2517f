/* Divides the ports into connected components. Two ports are in the same component if they are on the same leaf, or if
 * a chain of fast pairs joins them. So there is no slow uplink within a component. */
#pragma once

#include "checks/links/analysis/analysis.h"

/* Sets each port's `component` and `component_ports`. */
void analysis_find_components(struct link_analysis *analysis);
