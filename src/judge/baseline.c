/* An accepted run as a baseline, and the findings of a run that is held against it. */
#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "base/tree.h"
#include "compare/compare.h"
#include "compare/metrics.h"
#include "compare/versions.h"
#include "judge/findings.h"

enum { MOST_EXCEPTIONS = 300, MOST_CHANGES_TOLD = 10 };

void baseline_make(struct baseline *baseline, const struct result *result, const char *folder)
{
    metric_list *metrics = &baseline->metrics;
    size_t kept = 0;
    baseline->folder = xstrdup(folder);
    baseline->traits = result_versions(result);
    versions_add_usual(baseline->traits);
    result_metrics(result, metrics);
    EACH (metric, metrics) {
        metric->sweep = NULL;
        if (isnan(metric->least_change))
            shape_clear(&metric_shape, metric);
        else
            metrics->at[kept++] = *metric;
    }
    metrics->count = kept;
}

struct exception {
    const struct metric *metric;
    double distance; /* from its kind's median, in units of the least change that counts */
};

static int furthest_first(const void *a, const void *b)
{
    const struct exception *first = a, *second = b;
    return first->distance != second->distance
               ? (first->distance < second->distance) - (first->distance > second->distance)
               : (first->metric > second->metric) - (first->metric < second->metric);
}

void baseline_condense(struct baseline *baseline)
{
    AUTO_JSON *kinds = metrics_by_kind(&baseline->metrics);
    AUTO(list_free) LIST(struct exception) exceptions = {0};
    metric_list kept = {0};
    const char *kind;
    json_t *indexes, *index;
    json_object_foreach (kinds, kind, indexes) {
        const struct metric *median = metrics_median(&baseline->metrics, indexes);
        struct metric *usual = PUSH(&kept);
        shape_copy(&metric_shape, usual, median);
        replace_string(&usual->node, NULL);
        replace_string(&usual->device, NULL);
        EACH_JSON (index, indexes) {
            const struct metric *metric = &baseline->metrics.at[json_integer_value(index)];
            if (metric->node && metric->value > 0 && metric->value != median->value)
                *PUSH(&exceptions) =
                    (struct exception){metric, fabs(log(median->value / metric->value)) / metric->least_change};
        }
    }
    if (exceptions.count)
        qsort(exceptions.at, exceptions.count, sizeof *exceptions.at, furthest_first);
    for (size_t i = 0; i < MIN(exceptions.count, MOST_EXCEPTIONS); i++)
        shape_copy(&metric_shape, PUSH(&kept), exceptions.at[i].metric);
    metrics_free(&baseline->metrics);
    baseline->metrics = kept;
    versions_keep_unusual(baseline->traits, MOST_EXCEPTIONS);
}

/* A check that has figures in both runs, and none of one kind: the number of nodes or the sizes differ. */
static void judge_unmatched_checks(struct judge *judge, const struct baseline *baseline)
{
    struct result *result = judge->result;
    AUTO_JSON *kinds = metrics_by_kind(&baseline->metrics), *counts = json_object();
    const char *kind;
    json_t *indexes;
    json_object_foreach (kinds, kind, indexes)
        json_count_up(counts, metrics_median(&baseline->metrics, indexes)->check, 1);
    EACH (check, &result->checks) {
        AUTO_FREE char *prefix = xformat("%s: ", check->name);
        const char *example = NULL;
        int64_t unmatched = 0;
        EACH (title, &result->baseline.unmatched) {
            unmatched += starts_with(*title, prefix);
            example = starts_with(*title, prefix) ? *title + strlen(prefix) : example;
        }
        if (!example || check->status == STATUS_SKIP)
            continue;
        judge->check = check->name;
        finding_add(judge, "baseline-unmatched", NULL, NULL, "%s has the %s%s, which this run has not",
                    baseline->folder, example, unmatched > 1 ? " and more" : "")
            ->status =
            unmatched == json_get_int(counts, check->name) && !result->request.retest ? STATUS_WARN : STATUS_PASS;
    }
}

void judge_baseline(struct judge *judge)
{
    struct result *result = judge->result;
    const struct baseline *baseline = &result->request.plan.accepted;
    if (!baseline->folder || result->request.dry_run)
        return;
    struct comparison *comparison = &result->baseline;
    compare_with_baseline(baseline, result, comparison);
    EACH (shift, &comparison->shifts) {
        const struct check_result *check = judge_check(judge, shift->check);
        AUTO_FREE char *words = shift_words(shift);
        judge->check = check ? check->name : NULL;
        /* A part that has failed already needs no second finding. */
        if (shift->worse && shift->status != STATUS_FAIL)
            finding_add(judge, "baseline-missed", shift->node, shift->device, "since %s, the %s", baseline->folder,
                        words);
    }
    if (comparison->figures)
        judge_unmatched_checks(judge, baseline);
    judge->check = NULL;
    /* A retest may have nothing to measure but what the baseline can't match. */
    if (comparison->verdict == STATUS_INCOMPLETE && !result->request.retest) {
        judge_set_check(judge, UNKNOWN);
        finding_add(judge, "baseline-unmatched", NULL, NULL, "this run has no figure in common with %s",
                    baseline->folder);
        judge->check = NULL;
    }
    AUTO_TEXT changes = {0};
    for (size_t i = 0; i < MIN(comparison->changes.count, MOST_CHANGES_TOLD); i++) {
        const struct change *change = &comparison->changes.at[i];
        AUTO_FREE char *words = change_words(change), *nodes = hostlist_brief(&change->nodes, 60);
        text_add_item(&changes, "; ", "%s%s%s", words, *nodes ? " on " : "", nodes);
    }
    if (changes.length)
        finding_add(judge, "baseline-changed", NULL, NULL, "since %s, %s%s", baseline->folder, changes.data,
                    comparison->changes.count > MOST_CHANGES_TOLD ? "; and more" : "");
}
