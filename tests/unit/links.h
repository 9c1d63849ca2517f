/* What the tests of the links check share. Each loads `catalog` in its main. */
#pragma once

#include "unit.h"

#include <string.h>

#include "../simulator/sim_fabric.h"
#include "base/text.h"

static struct catalog catalog;

#define SIM(name, nodes, rails, leaves)    \
    AUTO(sim_free) struct sim_fabric name; \
    sim_init(&(name), nodes, rails, leaves, 7)

static inline void slow(struct sim_fabric *sim, size_t node, size_t rail, double share)
{
    sim_nic(sim, node, rail)->sends = sim_nic(sim, node, rail)->receives = share;
}

static inline void slow_rail(struct sim_fabric *sim, size_t rail, double share)
{
    for (size_t node = 0; node < sim->nodes; node++)
        slow(sim, node, rail, share);
}

/* Runs the check. `wanted` has each finding as "status cause node device", with semicolons between them. */
static inline void assert_findings(struct sim_fabric *sim, const char *wanted)
{
    AUTO_TEXT found = {0};
    sim_run(sim, &catalog);
    EACH (finding, &sim->result.findings)
        text_add_item(&found, "; ", "%s %s%s%s%s%s", status_names[finding->status], finding->cause,
                      finding->node ? " " : "", finding->node ? finding->node : "", finding->device ? " " : "",
                      finding->device ? finding->device : "");
    if (!streq(text_string(&found), wanted))
        EACH (finding, &sim->result.findings)
            print_message("%zu nodes: %s\n", sim->nodes, finding->evidence);
    assert_string_equal(text_string(&found), wanted);
}

/* Asserts that the evidence of the first finding has these words. */
static inline void assert_evidence(const struct sim_fabric *sim, const char *words)
{
    if (!strstr(sim->result.findings.at->evidence, words))
        fail_msg("'%s' lacks '%s'", sim->result.findings.at->evidence, words);
}

static inline void assert_excluded(const struct sim_fabric *sim, size_t count)
{
    AUTO_MAP exclusions = {0};
    judge_excluded_nodes(&sim->facts, &catalog, &exclusions);
    assert_int_equal(exclusions.count, count);
}

/* Call it after changing the facts of a run. */
static inline void judge_again(struct sim_fabric *sim)
{
    result_free(&sim->result);
    judge_facts(&sim->facts, &catalog, &sim->result);
}
