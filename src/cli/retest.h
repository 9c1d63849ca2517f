/* `run --retest DIR`: a plan for what an earlier run found wrong or left undecided. The steps come in this order. */
#pragma once

#include "model/result.h"

/* Reads the earlier run into a zeroed result, and gives the request that run's plan without its variables. */
bool retest_open(struct request *request, struct result *earlier, struct error *err);
/* Once a suite and a plan file have gone over that: narrows it to the checks, nodes and rails that the sign-off needs.
 */
void retest_limit_request(struct request *request, const struct result *earlier);
/* Once the flags have gone over that: says which faults need a longer soak than it has. */
void retest_ask_for_soak(const struct request *request, const struct result *earlier);
