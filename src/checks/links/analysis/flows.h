/* Compares each flow with the others that ran at the same time. Colliding routes and full uplinks slow several flows at
 * once, while a faulty NIC slows only its own. */
#pragma once

#include "checks/links/analysis/analysis.h"

/* Copies the scores to `flows`, and removes those of duplex readings from `scores`. */
void analysis_init_flows(struct link_analysis *analysis);
/* Call it when the ports' best scores are known, and again when their health is known. */
void analysis_compare_flows(struct link_analysis *analysis);
