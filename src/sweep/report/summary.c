/* The sweeps' lines of the summary. */
#include "base/stats.h"
#include "base/text.h"
#include "base/units.h"
#include "sweep/judge/sweep.h"
#include "sweep/report/report.h"
#include <inttypes.h>

static char *sweep_summary(const struct sweep *sweep)
{
    struct text line = {0};
    if (isnan(sweep->busbw_gbs)) {
        text_add(&line, "measured nothing");
        return text_take(&line);
    }
    if (sweep_is_of_latency(sweep)) {
        text_add(&line, "median %s us, p99 %s us", figure_label(sweep->latency_us).text,
                 figure_label(sweep->tail_latency_us).text);
    } else {
        text_add(&line, "%s GB/s at %s", figure_label(sweep->busbw_gbs).text,
                 bytes_label(sweep_largest_bytes(sweep)).text);
        if (!isnan(sweep->expected.busbw_gbs))
            text_add(&line, ", expected %s", figure_label(sweep->expected.busbw_gbs).text);
        if (!isnan(sweep->latency_us))
            text_add(&line, ", latency %s us", figure_label(sweep->latency_us).text);
    }
    bool checked = false, wrong = sweep->out_of_bounds > 0;
    EACH (row, &sweep->rows) {
        checked |= row->bytes && (row->out_of_place.wrong != UNKNOWN || !isnan(row->out_of_place.error));
        wrong |= row_wrong(row) > 0;
    }
    text_add(&line, ", results %s", wrong ? "wrong" : checked ? "right" : "unchecked");
    AUTO_FREE char *path = sweep->source ? routes_describe(&sweep->routes) : NULL;
    if (path)
        text_add(&line, "; over %s", path);
    return text_take(&line);
}

/* The sweeps of one check that are told as one: the same collective, path and program on as many nodes. */
static void add_alike(struct text *line, const struct result *result, const char *title, const json_t *ids, bool alone)
{
    AUTO(list_free) real_list figures = {0}, tails_us = {0};
    const struct sweep *sweep = NULL;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        sweep = &result->benchmarks.at[json_integer_value(json_array_get(ids, i))];
        double figure = sweep_is_of_latency(sweep) ? sweep->latency_us : sweep->busbw_gbs;
        if (!isnan(figure) && sweep->ranks != 1)
            *PUSH(&figures) = figure;
        if (!isnan(sweep->tail_latency_us))
            *PUSH(&tails_us) = sweep->tail_latency_us;
    }
    if (!sweep || !figures.count || (json_array_size(ids) == 1 && (alone || sweep->node_count == 1))) {
        text_add_item(line, "; ", "%s %s", title, sweep ? sweep->summary : "");
        return;
    }
    struct label middle = figure_label(median(figures.at, figures.count));
    if (sweep_is_of_latency(sweep)) {
        text_add_item(line, "; ", "%s median %s us, worst p99 %s us", title, middle.text,
                      figure_label(percentile(tails_us.at, tails_us.count, 100)).text);
        return;
    }
    text_add_item(line, "; ", "%s %s GB/s", title, middle.text);
    if (figures.count > 1)
        text_add(line, ", the median of %zu, slowest %s", figures.count,
                 figure_label(percentile(figures.at, figures.count, 0)).text);
    if (!isnan(sweep->expected.busbw_gbs))
        text_add(line, ", expected %s", figure_label(sweep->expected.busbw_gbs).text);
}

static void add_sweeps(struct text *line, const struct result *result, const char *check)
{
    AUTO_JSON *kinds = json_object();
    EACH (sweep, &result->benchmarks) {
        if (!sweep_counts(sweep) || !streq(sweep->check, check))
            continue;
        AUTO_FREE char *kind = sweep_kind(sweep);
        AUTO_FREE char *title =
            sweep->node_count > 1 ? xformat("%s on %" PRId64 " nodes", kind, sweep->node_count) : xstrdup(kind);
        if (!json_object_get(kinds, title))
            json_object_set_new(kinds, title, json_array());
        json_array_append_new(json_object_get(kinds, title), json_integer(sweep - result->benchmarks.at));
    }
    const char *title;
    json_t *ids;
    json_object_foreach (kinds, title, ids)
        add_alike(line, result, title, ids, json_object_size(kinds) == 1);
}

/* Of all the check's sweeps. Those of a log say it each for itself. */
static void add_paths(struct text *line, const struct result *result, const char *check)
{
    AUTO(list_free) route_list routes = {0};
    EACH (sweep, &result->benchmarks)
        EACH (route, &sweep->routes)
            if (sweep->locates == UNKNOWN && streq(sweep->check, check) && !sweep->source &&
                sweep->transport == UNKNOWN)
                *PUSH(&routes) = *route;
    AUTO_FREE char *path = routes_describe(streq(check, LOGS_CHECK) ? &result->routes : &routes);
    if (path)
        text_add_item(line, "; ", "%sover %s", line->length ? "" : "NCCL went ", path);
}

void sweeps_finish_result(struct judge *judge)
{
    EACH (sweep, &judge->result->benchmarks) {
        AUTO_FREE char *summary = sweep_summary(sweep);
        replace_string(&sweep->summary, summary);
    }
}

void sweeps_summarize(struct text *line, const struct result *result, const char *check)
{
    add_sweeps(line, result, check);
    add_paths(line, result, check);
}

void sweeps_note_scope(const struct result *result, struct run_scope *scope)
{
    EACH (sweep, &result->benchmarks) {
        scope->used_gpus |= sweep->backend == BACKEND_NCCL && (sweep->rows.count || sweep->pairs.count);
        scope->used_host_memory |= sweep->backend == BACKEND_HOST;
        scope->crossed_nodes |= sweep->node_count > 1 && sweep->rows.count;
        if (sweep->devices.count)
            *PUSH(&scope->names) = sweep->devices.at[0].model;
        *PUSH(&scope->names) = sweep->library;
    }
    scope->used_only_tcp = result_used_only_tcp(result);
}
