#include "checks/hello/check.h"

#include "judge/findings.h"
#include "report/dry_run.h"
#include <inttypes.h>

static void estimate(struct dry_run *dry_run)
{
    dry_run_add_step(dry_run, dry_run_start_s(dry_run), "ask each node what it has, and have it call a few others");
}

static char *progress(const struct facts *facts, const json_t *record)
{
    size_t nodes = facts->request.nodes.count;
    if (fact_kind(record) != FACT_PLAN || !nodes)
        return NULL;
    return xformat("hello: asking %zu node%s what %s", nodes, plural((int64_t)nodes),
                   nodes == 1 ? "it has" : "they have");
}

static void judge_inventories(struct judge *judge)
{
    if (judge->facts->request.command == COMMAND_ANALYZE)
        return;
    judge_nodes(judge);
    judge_nics(judge);
    judge_reach(judge);
}

static void list_tests(struct table *table)
{
    EACH (node, &table->result->nodes)
        if (node->probed)
            table_add_inspection(table, node->name, &hello_check, "the probe", true);
}

static bool is_unfinished(const struct result *result)
{
    return result->nodes.count < MAX(result->request.nodes.count, 1);
}

static void summarize(struct text *line, const struct result *result)
{
    int64_t answered = 0;
    EACH (node, &result->nodes)
        answered += node->probed;
    text_add(line, "%" PRId64 " of %" PRId64 " node%s answered", answered, result->coverage.nodes.total,
             plural(result->coverage.nodes.total));
}

const struct check hello_check = {
    .name = "hello",
    .flags = CHECK_RUNS_FIRST | CHECK_READS_ONLY,
    .devices = ALL_GPUS | ALL_NICS,
    .estimate = estimate,
    .run = hello_run,
    .tasks = TASK_TYPES(&probe_task, &profile_task),
    .progress = progress,
    .judge = judge_inventories,
    .list_tests = list_tests,
    .is_unfinished = is_unfinished,
    .summarize = summarize,
};
