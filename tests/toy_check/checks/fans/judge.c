/* Turns the facts into findings, and says which nodes took the test. */
#include <inttypes.h>

#include "checks/fans/check.h"
#include "judge/findings.h"

enum { MIN_RPM = 1000 };

void fans_judge(struct judge *judge)
{
    EACH (node, &judge->facts->nodes)
        if (node->fan_rpm != UNKNOWN && node->fan_rpm < MIN_RPM)
            finding_add(judge, "gpu-throttled", node->name, NULL,
                        "the fan turns at %" PRId64 " rpm, and should reach %d rpm", node->fan_rpm, MIN_RPM);
}

/* A node with no entry here has not taken the check, so the run cannot pass. */
void fans_list_tests(struct table *table)
{
    EACH (node, &table->result->nodes)
        if (node->fan_rpm != UNKNOWN)
            table_add_inspection(table, node->name, &fans_check, "the fan's speed", true);
}
