#include "checks/links/check.h"

#include "base/round_robin.h"
#include "checks/links/judge/links.h"
#include "checks/links/worker.h"
#include "report/dry_run.h"

static void estimate(struct dry_run *dry_run)
{
    double start_s = dry_run_start_s(dry_run);
    const struct links_plan *plan = &dry_run->plan->links;
    /* Each direction has its small messages and its shorter bursts first. */
    double pair_s = 3.5 * plan->duration_s,
           turns = (double)MIN(round_robin_turns((size_t)dry_run->nodes), MOST_LINK_TURNS);
    if (!dry_run->host && dry_run->gpus > 1)
        dry_run_add_step(dry_run, start_s + (double)dry_run->gpus * pair_s / 5, "every pair of GPUs within each node");
    if (dry_run->nodes > 1)
        dry_run_add_step(dry_run, (6 + (plan->all_pairs ? turns : 0)) * (start_s + pair_s),
                         plan->all_pairs ? "every NIC with each of its rail, and suspects again"
                                         : "every NIC in three to six rounds, and suspects in a few more");
}

static char *round_progress(const struct links *links)
{
    static const char split[] = "every NIC in both directions at once";
    static const char *const deeds[] = {[PURPOSE_NEAR] = "every NIC with a neighbour",
                                        [PURPOSE_ACROSS] = "one half with the other",
                                        [PURPOSE_EVERY] = "a turn of all pairs",
                                        [PURPOSE_WITNESS] = "suspects with good partners",
                                        [PURPOSE_MUTUAL] = "suspects with each other",
                                        [PURPOSE_QUIET] = "a few pairs alone",
                                        [PURPOSE_REPEAT] = "every NIC again",
                                        [PURPOSE_HOST] = "suspects from host memory",
                                        [PURPOSE_SPLIT] = split,
                                        [PURPOSE_RECHECK] = split,
                                        [PURPOSE_DUPLEX] = split};
    if (!links->readings.count)
        return xstrdup("links: testing every NIC");
    const struct reading *last = &links->readings.at[links->readings.count - 1];
    return xformat("links: round %lld is done: %s", (long long)last->round, deeds[last->purpose]);
}

static char *progress(const struct facts *facts, const json_t *record)
{
    const struct links *links = &facts->links;
    if (!record)
        return links->ports.count && !facts_check_end(facts, check_id(&links_check)) ? round_progress(links) : NULL;
    int kind = fact_kind(record);
    size_t readings = links->readings.count;
    bool starts = kind == FACT_PORTS && !json_get_int(record, "first");
    bool ends_round =
        kind == FACT_LINK && (readings == 1 || links->readings.at[readings - 2].round != links_rounds(links));
    return starts || ends_round ? round_progress(links) : NULL;
}

/* The training check starts this one where the network is slow. */
static bool has_facts(const struct facts *facts)
{
    return facts->trainings.count && (facts->links.ports.count || facts_check_end(facts, check_id(&links_check)));
}

static void judge_all_links(struct judge *judge)
{
    judge_nvlinks(judge);
    judge_set_check(judge, check_id(&links_check));
    judge_links(judge);
}

static bool tests_some_nics(const struct plan *plan)
{
    return plan->links.parts.count > 0;
}

static void note_scope(const struct result *result, struct run_scope *scope)
{
    scope->used_host_memory |= result->fabric.ports.count && !result->fabric.ports.at->gpu;
}

const struct check links_check = {
    .name = "links",
    .flags = CHECK_EACH_RAIL | CHECK_RUNS_ON_DEMAND | CHECK_BETWEEN_GPUS | CHECK_BETWEEN_NODES,
    .devices = ALL_GPUS | ALL_NICS,
    .measured_devices = ALL_NICS,
    .estimate = estimate,
    .run = links_run,
    .tasks = TASK_TYPES(&link_task_type),
    .progress = progress,
    .has_facts = has_facts,
    .judge = judge_all_links,
    .finish_result = judge_list_links,
    .list_tests = links_list_tests,
    .tests_some_nics = tests_some_nics,
    .summarize = judge_add_links_summary,
    .if_empty = "fewer than two nodes were healthy",
    .note_scope = note_scope,
    .metrics = links_metrics,
    .section = links_section,
    .own_settings = SETTINGS("links.*", "expect.oversubscription"),
    .other_settings = SETTINGS("expect.max_*", "hardware.yaml"),
    .setting_rules = SETTING_RULES({.path = "links.parts"}, {"links.duration", MORE_IS_STRICTER, LAXER},
                                   {"links.all_pairs", SAME_VALUE, STRICTER},
                                   {"expect.oversubscription", LESS_IS_STRICTER, DOUBTFUL}),
    .merge_retest = links_merge_retest,
    .keep_inventory = links_keep_inventory,
};
