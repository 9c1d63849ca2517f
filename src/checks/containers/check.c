#include "checks/containers/check.h"

#include "judge/table.h"
#include "report/dry_run.h"
#include "signoff/merge_measurements.h"
#include <inttypes.h>

static void estimate(struct dry_run *dry_run)
{
    dry_run_add_step(dry_run, 30, "start a container with each runtime that is there");
}

static void list_tests(struct table *table)
{
    EACH (node, &table->result->nodes)
        EACH (container, &node->containers)
            table_add_inspection(table, node->name, &containers_check,
                                 container->runtime ? container->runtime : "a runtime", true);
}

static void summarize(struct text *line, const struct result *result)
{
    AUTO_JSON *started = json_object(), *tried = json_object();
    EACH (node, &result->nodes) {
        EACH (test, &node->containers) {
            const char *name = test->runtime ? test->runtime : "";
            json_count_up(tried, name, 1);
            json_count_up(started, name, !test->problem.cause);
        }
    }
    const char *name;
    json_t *count;
    json_object_foreach (tried, name, count)
        text_add_item(line, "; ", "%s started on %" PRId64 " of %lld node%s", name, json_get_int(started, name),
                      json_integer_value(count), plural(json_integer_value(count)));
}

static void keep_inventory(struct inventory *now, struct inventory *before)
{
    if (!now->containers.count)
        SWAP(now->containers, before->containers);
}

const struct check containers_check = {
    .name = "containers",
    .flags = CHECK_OF_SOFTWARE | CHECK_NEEDS_NO_PEERS,
    .estimate = estimate,
    .run = containers_run,
    .tasks = TASK_TYPES(&containers_task),
    .judge = judge_containers,
    .list_tests = list_tests,
    .summarize = summarize,
    .keep_inventory = keep_inventory,
};
