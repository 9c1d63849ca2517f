/* The sentences of a result: what was tested, each sweep's and check's line, and the verdict's. */
#include <inttypes.h>

#include "base/text.h"
#include "judge/findings.h"

static char *check_summary(const struct judge *judge, const char *name)
{
    const struct result *result = judge->result;
    int check = check_named(name);
    const struct check_end *end = check < 0 ? NULL : facts_check_end(judge->facts, check);
    struct text line = {0};
    if (check >= 0 && checks[check]->summarize)
        checks[check]->summarize(&line, result);
    else
        shared_sweep->summarize(&line, result, name);
    if (streq(name, LOGS_CHECK)) {
        size_t causes = 0;
        EACH (finding, &result->findings)
            causes += streq(finding->check, name) && !streq(finding->cause, "nothing-measured");
        text_add_item(&line, "; ", "%s%zu finding%s", result->benchmarks.count ? "the other lines give " : "", causes,
                      plural((int64_t)causes));
    }
    if (!line.length)
        text_add(&line, "%s",
                 end && end->skipped              ? end->skipped
                 : end && checks[check]->if_empty ? checks[check]->if_empty
                                                  : "nothing was measured");
    return text_take(&line);
}

static void add_once(struct text *line, json_t *seen, const char *item)
{
    if (!item || json_object_get(seen, item) || json_object_size(seen) > 6)
        return;
    json_object_set_new(seen, item, json_true());
    text_add_item(line, ", ", "%s", item);
}

static char *subject(const struct result *result, const struct run_scope *scope)
{
    struct text line = {0};
    AUTO_JSON *seen = json_object(), *models = json_object();
    add_once(&line, seen, result->request.launcher);
    if (result->nodes.count == 1 && (!result->benchmarks.count || result->benchmarks.at[0].node_count == 1))
        text_add_item(&line, ", ", "%s", result->nodes.at[0].name);
    else if (result->request.command != COMMAND_ANALYZE && result->nodes.count)
        text_add_item(&line, ", ", "%zu nodes", result->nodes.count);
    EACH (node, &result->nodes)
        EACH (gpu, &node->gpus)
            if (gpu->model)
                json_count_up(models, gpu->model, 1);
    const char *model;
    json_t *count;
    json_object_foreach (models, model, count)
        text_add_item(&line, ", ", "%lld x %s", json_integer_value(count), model);
    EACH (name, &scope->names)
        if (*name && !json_object_get(models, *name))
            add_once(&line, seen, *name);
    if (!line.length)
        text_add(&line, "%s", result->request.command == COMMAND_ANALYZE ? "a log that names no hardware" : "no node");
    if (result->request.retest)
        text_add(&line, ", retesting what failed in %s", result->request.retest);
    return text_take(&line);
}

static void add_count(struct text *line, const struct parts *parts, const char *noun)
{
    text_add(line, "%" PRId64, parts->tested);
    if (parts->total != UNKNOWN)
        text_add(line, " of %" PRId64, parts->total);
    text_add(line, " %s%s", noun, plural(MAX(parts->total, parts->tested)));
}

static char *verdict_line(const struct result *result, const struct run_scope *scope)
{
    const struct coverage *coverage = &result->coverage;
    bool used_gpus = coverage->gpus.tested || scope->used_gpus, on_host = scope->used_host_memory;
    size_t runs = 0;
    EACH (sweep, &result->benchmarks)
        runs += sweep_counts(sweep);
    struct text line = {0};
    bool log = result->request.command == COMMAND_ANALYZE;
    if (request_only_examines(&result->request)) {
        int64_t examined = 0;
        EACH (node, &result->nodes)
            examined += node->health.examined;
        return xformat("%" PRId64 " of %" PRId64 " node%s examined; nothing was put under load", examined,
                       coverage->nodes.total, plural(coverage->nodes.total));
    }
    if (log && !runs)
        text_add(&line, "the logs have no table");
    else if (log)
        text_add(&line, "%zu run%s read%s", runs, plural((int64_t)runs), coverage->nodes.tested ? ", naming " : "");
    if (!log || coverage->nodes.tested) {
        add_count(&line, &coverage->nodes, "node");
        if (coverage->gpus.tested || coverage->gpus.total > 0) {
            text_add(&line, coverage->nics.tested ? ", " : " and ");
            add_count(&line, &coverage->gpus, "GPU");
        }
        if (coverage->nics.tested) {
            text_add(&line, " and ");
            add_count(&line, &coverage->nics, "NIC");
        }
    }
    bool gpus_unsaid = !used_gpus && !(coverage->gpus.total > 0);
    if (log)
        text_add(&line, "%s", used_gpus ? "" : on_host ? "; no GPU was tested" : "; nothing was measured");
    else if (coverage->nics.tested)
        text_add(&line, " tested%s", on_host ? "; no GPU was tested" : "");
    else
        text_add(&line, " tested; %s",
                 gpus_unsaid || on_host ? "no GPU was tested, and no NIC"
                 : scope->crossed_nodes ? "nothing shows which NICs were used"
                                        : "no NIC was tested");
    if (scope->used_only_tcp)
        text_add(&line, "; NCCL used TCP, so RDMA was not tested");
    return text_take(&line);
}

void judge_summarize(struct judge *judge)
{
    struct result *result = judge->result;
    struct run_scope scope = {0};
    EACH_HOOK (check, note_scope)
        check->note_scope(result, &scope);
    EACH (check, &result->checks)
        check->summary = check_summary(judge, check->name);
    result->subject = subject(result, &scope);
    result->summary = verdict_line(result, &scope);
    list_free(&scope.names);
}
