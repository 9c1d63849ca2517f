/* Finds the readings that were slow because the test had too little CPU time. They say nothing about the network. */
#pragma once

#include "checks/links/analysis/analysis.h"

/* Sets the scores of those readings to NaN, and sets each rail's `starved`. */
void analysis_discard_starved(struct link_analysis *analysis);
/* Whether the reading was slow or failed while one of its processes lacked CPU time. */
bool reading_is_starved(const struct link_analysis *analysis, const struct reading *reading);
