/* Turns facts into findings and a verdict. It is a pure function, and is the same for a live run, a saved journal and a
 * log. */
#pragma once

#include "model/facts.h"
#include "model/result.h"

/* `result` is overwritten, and owns all that it points to. */
void judge_facts(const struct facts *facts, const struct catalog *catalog, struct result *result);
/* The nodes that have faults so far, each with the work that it is excluded from. See exclusion.h. */
void judge_excluded_nodes(const struct facts *facts, const struct catalog *catalog, struct map *exclusions);
