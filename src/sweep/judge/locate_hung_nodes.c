/* Which node is behind a collective that hung between nodes, on all of them alike. */
#include "base/text.h"
#include "sweep/judge/locate_gpus.h"

static bool finished_a_pair(const struct facts *facts, const struct sweep *sweep, const char *node)
{
    EACH (id, &sweep->pairs) {
        const struct sweep *test = &facts->sweeps.at[*id];
        if (test->nodes.count == 2 && test->complete && strings_have(&test->nodes, node))
            return true;
    }
    return false;
}

void locate_hung_nodes(const struct facts *facts, const struct sweep *sweep, string_list *alone, string_list *in_pairs)
{
    AUTO_JSON *accused = json_object();
    EACH (id, &sweep->pairs) {
        const struct sweep *test = &facts->sweeps.at[*id];
        if (sweep->node_count < 2 || !sweep_hung(test) || sweep_has_stop(test, STOP_LOST))
            continue;
        if (test->nodes.count == 1)
            strings_add(alone, test->nodes.at[0]);
        for (size_t end = 0; test->nodes.count == 2 && end < 2; end++) {
            const char *node = test->nodes.at[end];
            if (!node || !finished_a_pair(facts, sweep, test->nodes.at[1 - end]))
                continue;
            if (json_object_get(accused, node))
                strings_add(in_pairs, node);
            json_object_set_new(accused, node, json_true());
        }
    }
}
