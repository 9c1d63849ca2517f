/* The packages check's line in the summary. */
#include <inttypes.h>

#include "checks/packages/check.h"
#include "model/result.h"

void packages_summarize(struct text *line, const struct result *result)
{
    size_t complete = 0, tried = 0;
    int64_t gpus = 0;
    EACH (node, &result->nodes) {
        complete += node->python.complete;
        tried += node->python.tried;
        EACH (test, &node->python.tests)
            gpus += streq(test->test, "multiply") && test->gpu >= 0 && !test->error && !test->wrong;
    }
    if (!tried)
        return;
    const char *version = packages_usual_version(result, "torch");
    text_add(line, "PyTorch%s%s ran on %zu of %zu node%s", version ? " " : "", version ? version : "", complete, tried,
             plural((int64_t)tried));
    if (gpus)
        text_add(line, " and %" PRId64 " GPU%s", gpus, plural(gpus));
}
