/* What the tests of the links check share. Each loads `catalog` in its main. */
#pragma once

#include "unit.h"

#include <string.h>

#include "../simulator/world.h"
#include "base/text.h"

static struct catalog catalog;

#define WORLD(name, nodes, rails, leaves) \
    AUTO(world_free) struct world name;   \
    world_init(&(name), nodes, rails, leaves, 7)

static inline void slow(struct world *world, size_t node, size_t rail, double share)
{
    world_nic(world, node, rail)->sends = world_nic(world, node, rail)->receives = share;
}

static inline void slow_rail(struct world *world, size_t rail, double share)
{
    for (size_t node = 0; node < world->nodes; node++)
        slow(world, node, rail, share);
}

/* Each finding as "status cause node device", between semicolons. */
static inline void assert_findings(struct world *world, const char *wanted)
{
    AUTO_TEXT found = {0};
    world_run(world, &catalog);
    EACH (finding, &world->result.findings)
        text_add_item(&found, "; ", "%s %s%s%s%s%s", status_names[finding->status], finding->cause,
                      finding->node ? " " : "", finding->node ? finding->node : "", finding->device ? " " : "",
                      finding->device ? finding->device : "");
    if (!streq(text_string(&found), wanted))
        EACH (finding, &world->result.findings)
            print_message("%zu nodes: %s\n", world->nodes, finding->evidence);
    assert_string_equal(text_string(&found), wanted);
}

static inline void assert_said(const struct world *world, const char *words)
{
    if (!strstr(world->result.findings.at->evidence, words))
        fail_msg("'%s' lacks '%s'", world->result.findings.at->evidence, words);
}

static inline void assert_unfit(const struct world *world, size_t count)
{
    AUTO_JSON *unfit = judge_excluded_nodes(&world->facts, &catalog);
    assert_int_equal(json_object_size(unfit), count);
}

/* After the facts of a run have been changed. */
static inline void judge_again(struct world *world)
{
    result_free(&world->result);
    judge_facts(&world->facts, &catalog, &world->result);
}
