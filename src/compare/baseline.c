/* Reduces a run to a baseline: the metrics and versions that a later run is compared with. */
#include "compare/compare.h"
#include "compare/metrics.h"
#include "compare/versions.h"
#include <stdlib.h>

enum { MOST_EXCEPTIONS = 300 };

void baseline_make(struct baseline *baseline, const struct result *result, const char *folder)
{
    metric_list *metrics = &baseline->metrics;
    size_t kept = 0;
    baseline->folder = xstrdup(folder);
    baseline->versions = result_versions(result);
    versions_add_usual(baseline->versions);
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
    AUTO_GROUPS kinds = {0};
    AUTO(list_free) LIST(struct exception) exceptions = {0};
    metric_list kept = {0};
    metrics_by_kind(&baseline->metrics, &kinds);
    EACH (kind, &kinds) {
        const struct metric *median = metrics_median(&baseline->metrics, &kind->members);
        struct metric *usual = PUSH(&kept);
        shape_copy(&metric_shape, usual, median);
        replace_string(&usual->node, NULL);
        replace_string(&usual->device, NULL);
        EACH (index, &kind->members) {
            const struct metric *metric = &baseline->metrics.at[*index];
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
    versions_keep_unusual(baseline->versions, MOST_EXCEPTIONS);
}
