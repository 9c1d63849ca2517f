/* Finds the node that made a collective hang on all nodes. */
#include "base/map.h"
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
    AUTO_SET hung_once = {0};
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
            if (!set_add(&hung_once, node))
                strings_add(in_pairs, node);
        }
    }
}
