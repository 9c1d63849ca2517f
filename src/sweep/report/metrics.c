/* The sweeps' bandwidth and latency, as metrics. */
#include "compare/metrics.h"
#include "base/stats.h"
#include "base/text.h"
#include "sweep/judge/bandwidth.h"
#include "sweep/report/report.h"
#include <stdlib.h>

static int by_size(const void *a, const void *b)
{
    int64_t first = (*(const struct row *const *)a)->bytes, second = (*(const struct row *const *)b)->bytes;
    return (first > second) - (first < second);
}

void sweep_curve(const struct sweep *sweep, int_list *sizes, real_list *curve)
{
    AUTO(list_free) LIST(const struct row *) rows = {0};
    bool typical = sweep_has_typical_rows(sweep);
    EACH (row, &sweep->rows)
        if (row->bytes > 0 && row_is_typical(row) == typical && isfinite(row->out_of_place.busbw_gbs))
            *PUSH(&rows) = row;
    if (rows.count)
        qsort(rows.at, rows.count, sizeof *rows.at, by_size);
    for (size_t i = 0; i < rows.count;) {
        AUTO(list_free) real_list repeats = {0};
        int64_t bytes = *PUSH(sizes) = rows.at[i]->bytes;
        for (; i < rows.count && rows.at[i]->bytes == bytes; i++)
            *PUSH(&repeats) = row_busbw_gbs(sweep, rows.at[i]);
        *PUSH(curve) = percentile(repeats.at, repeats.count, 50);
    }
}

/* The relative standard error of the mean over the last size's iterations. */
static double sweep_noise(const struct sweep *sweep)
{
    const struct row *last = &sweep->rows.at[sweep->rows.count - 1];
    return last->out_of_place.iterations.cv_percent / 100 / sqrt((double)MAX(sweep->options.iters, 1));
}

static struct metric *add_of_sweep(metric_list *metrics, const struct sweep *sweep, enum metric_kind kind, double value)
{
    AUTO_FREE char *test = sweep_test_name(sweep);
    struct metric *metric = metrics_add(metrics, kind, sweep->check, test, sweep_only_node(sweep), NULL, value);
    metric->status = MAX(sweep->status, STATUS_SKIP);
    metric->sweep = sweep;
    return metric;
}

static void add_sweep(const struct sweep *sweep, metric_list *metrics)
{
    if (!sweep_affects_verdict(sweep) || !sweep->complete || !sweep->rows.count || sweep->ranks == 1)
        return;
    bool by_cpu = sweep->backend == BACKEND_HOST || sweep->transport == TRANSPORT_SOCKETS;
    if (!sweep_measures_latency(sweep) && !isnan(sweep->busbw_gbs)) {
        struct metric *metric = add_of_sweep(metrics, sweep, METRIC_BUSBW, sweep->busbw_gbs);
        metric->expected = sweep->expected.busbw_gbs;
        metric->noise = sweep_noise(sweep);
        metric->least_change = !by_cpu ? GPU_CHANGE : sweep->node_count > 1 ? LATENCY_CHANGE : CPU_CHANGE;
        sweep_curve(sweep, &metric->sizes, &metric->curve);
    }
    if (!isnan(sweep->latency_us)) {
        struct metric *metric = add_of_sweep(metrics, sweep, METRIC_LATENCY, sweep->latency_us);
        metric->expected = sweep->expected.latency_us;
        /* Only a latency sweep can show a change. A bandwidth sweep times its small sizes only a few times, and its
         * flags decide which sizes those are. */
        if (sweep_measures_latency(sweep))
            metric->least_change = by_cpu ? CPU_CHANGE : LATENCY_CHANGE;
    }
    if (sweep_measures_latency(sweep) && !isnan(sweep->tail_latency_us))
        add_of_sweep(metrics, sweep, METRIC_TAIL_LATENCY, sweep->tail_latency_us);
}

void sweeps_metrics(const struct result *result, metric_list *metrics)
{
    EACH (sweep, &result->benchmarks)
        add_sweep(sweep, metrics);
}
