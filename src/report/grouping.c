#include "report/grouping.h"

#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/tree.h"
#include "report/report.h"

enum { LONGEST_NAMES = 1000 };

void group_findings(const struct result *result, finding_group_list *told)
{
    AUTO_FREE const struct finding **findings = findings_by_severity(result);
    AUTO_JSON *alike = json_object();
    for (size_t i = 0; findings[i]; i++) {
        const struct finding *finding = findings[i];
        AUTO_FREE char *key =
            xformat("%s %d %zu %s\n%s\n%s", finding->cause, finding->status, finding->node ? 0 : i + 1,
                    finding->device ? finding->device : "", finding->evidence, finding->fix);
        json_group_add(alike, key, json_integer((json_int_t)i));
    }
    const char *key;
    json_t *indexes, *index;
    json_object_foreach (alike, key, indexes) {
        AUTO(strings_free) string_list nodes = {0};
        const struct finding *finding = NULL;
        EACH_JSON (index, indexes) {
            finding = findings[json_integer_value(index)];
            if (finding->node && !(nodes.count && streq(nodes.at[nodes.count - 1], finding->node)))
                strings_add(&nodes, finding->node);
        }
        strings_sort(&nodes);
        *PUSH(told) = (struct finding_group){finding, hostlist_brief(&nodes, LONGEST_NAMES), json_array_size(indexes)};
    }
}

void finding_groups_free(finding_group_list *told)
{
    EACH (each, told)
        free(each->nodes);
    list_free(told);
}
