/* Decides whether each direction of each port is as fast as the other ports. The thresholds for passing and for failing
 * depend on the noise and on the number of readings. A direction that lies between them is measured again. */
#pragma once

#include "checks/links/analysis/analysis.h"

/* Sets the best score of each direction, and the noise. */
void analysis_screen_ports(struct link_analysis *analysis);
/* Sets the health of each direction. Call it after analysis_compare_flows. */
void analysis_rate_ports(struct link_analysis *analysis, int min_references);

/* A port with this score or less fails, given the noise. */
double analysis_failing_score(const struct link_analysis *analysis);
/* If the mean score of that many readings is under this, the port is certainly slower than TOLERATED_SHARE. */
double analysis_fail_threshold(const struct link_analysis *analysis, const struct rail_state *rail, double readings);
/* A path is slow if repeated readings score under this, given the noise. */
double analysis_slow_path_threshold(const struct link_analysis *analysis);

/* The health of the port's worse direction. */
enum port_health analysis_health(const struct link_analysis *analysis, size_t port);
/* Whether the port's readings, its MTU or its counters show a fault. */
bool analysis_is_at_fault(const struct link_analysis *analysis, size_t port);
bool analysis_ends_are_good(const struct link_analysis *analysis, const struct reading *reading);
bool analysis_has_bad_end(const struct link_analysis *analysis, const struct reading *reading);
/* Whether the reading measures that direction of the port alone. */
bool analysis_is_reference(const struct link_analysis *analysis, size_t index, size_t port, enum direction dir);
