/* The containers check's line in the summary. */
#include <inttypes.h>

#include "base/map.h"
#include "checks/containers/check.h"
#include "model/result.h"

void containers_summarize(struct text *line, const struct result *result)
{
    AUTO_MAP tried = {0}, started = {0};
    EACH (node, &result->nodes) {
        EACH (test, &node->containers) {
            map_add(&tried, test->runtime, 1);
            map_add(&started, test->runtime, !test->problem.cause);
        }
    }
    EACH (runtime, &tried)
        text_add_item(line, ", ", "%s%s on %" PRId64 " of %" PRId64 " node%s", runtime->key,
                      runtime == tried.at ? " started" : "", map_get(&started, runtime->key, 0), runtime->value,
                      plural(runtime->value));
}
