#include "report/grouping.h"

#include <stdlib.h>

#include "base/hostlist.h"
#include "report/report.h"

enum { LONGEST_NAMES = 1000 };

void group_findings(const struct result *result, finding_group_list *groups)
{
    AUTO_FREE const struct finding **findings = findings_by_severity(result);
    AUTO_GROUPS alike = {0};
    for (size_t i = 0; findings[i]; i++) {
        const struct finding *finding = findings[i];
        AUTO_FREE char *key =
            xformat("%s %d %zu %s\n%s\n%s", finding->cause, finding->status, finding->node ? 0 : i + 1,
                    finding->device ? finding->device : "", finding->evidence, finding->fix);
        groups_add(&alike, key, (int64_t)i);
    }
    EACH (group, &alike) {
        AUTO(strings_free) string_list nodes = {0};
        const struct finding *finding = NULL;
        EACH (index, &group->members) {
            finding = findings[*index];
            if (finding->node && !(nodes.count && streq(nodes.at[nodes.count - 1], finding->node)))
                strings_add(&nodes, finding->node);
        }
        strings_sort(&nodes);
        *PUSH(groups) = (struct finding_group){finding, hostlist_brief(&nodes, LONGEST_NAMES), group->members.count};
    }
}

void finding_groups_free(finding_group_list *groups)
{
    EACH (each, groups)
        free(each->nodes);
    list_free(groups);
}
