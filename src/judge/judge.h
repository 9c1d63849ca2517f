/* Facts into findings and a verdict. It is a pure function: a live run, a saved journal and a log all come here. */
#pragma once

#include "model/facts.h"
#include "model/result.h"

/* `result` is overwritten, and owns all that it points to. */
void judge_facts(const struct facts *facts, const struct catalog *catalog, struct result *result);
/* The nodes that the facts so far speak against, each with the work that it is left out of, as in exclusion.h. */
json_t *judge_excluded_nodes(const struct facts *facts, const struct catalog *catalog);
