/* The report's section on collectives: charts of bus bandwidth by message size and by number of nodes, and a table. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/map.h"
#include "base/stats.h"
#include "report/page/chart.h"
#include "sweep/report/report.h"

enum { MOST_CHARTS = 24, MOST_TABLE_ROWS = 80 };

static double value_of(const struct sweep *sweep)
{
    return sweep_measures_latency(sweep) ? sweep->latency_us : sweep->busbw_gbs;
}

/* The median, lowest and highest value of the group's sweeps. */
static struct point spread_of(const struct sweep_test_group *group, double x)
{
    AUTO(list_free) real_list values = {0};
    EACH (sweep, &group->sweeps)
        if (!isnan(value_of(*sweep)))
            *PUSH(&values) = value_of(*sweep);
    return (struct point){x, median(values.at, values.count), percentile(values.at, values.count, 0),
                          percentile(values.at, values.count, 100)};
}

static int by_x(const void *a, const void *b)
{
    double first = ((const struct point *)a)->x, second = ((const struct point *)b)->x;
    return (first > second) - (first < second);
}

static void add_curve(struct series *line, const struct sweep *sweep)
{
    AUTO(list_free) int_list sizes = {0};
    AUTO(list_free) real_list curve = {0};
    sweep_curve(sweep, &sizes, &curve);
    for (size_t i = 0; i < MIN(sizes.count, curve.count); i++)
        series_add(line, (struct point){(double)sizes.at[i], curve.at[i], NAN, NAN});
}

/* The points that share an x become their median, in a band from their least to their greatest. */
static void merge_points(point_list *points)
{
    size_t kept = 0;
    if (points->count)
        qsort(points->at, points->count, sizeof *points->at, by_x);
    for (size_t i = 0; i < points->count;) {
        AUTO(list_free) real_list values = {0};
        double x = points->at[i].x;
        do
            *PUSH(&values) = points->at[i++].y;
        while (i < points->count && points->at[i].x == x);
        double middle = median(values.at, values.count);
        points->at[kept++] =
            (struct point){x, middle, values.count > 1 ? values.at[0] : NAN, values.at[values.count - 1]};
    }
    points->count = kept;
}

static void draw_sizes(struct text *out, const struct sweep_test_group *group)
{
    const struct sweep *worst = group->sweeps.at[0];
    AUTO_CHART chart = {.scale = SCALE_BYTES, .unit = "GB/s"};
    AUTO_FREE char *many = xformat("median of %zu", group->sweeps.count);
    struct series *measured = chart_add_series(&chart, "measured", group->sweeps.count > 1 ? many : "measured");
    EACH (sweep, &group->sweeps)
        add_curve(measured, *sweep);
    merge_points(&measured->points);
    if (!measured->points.count)
        return;
    double x = measured->points.at->x;
    if (group->sweeps.count > 1 && worst->status > STATUS_PASS)
        add_curve(chart_add_series(&chart, "slowest", sweep_only_node(worst) ? sweep_only_node(worst) : "the worst"),
                  worst);
    AUTO_FREE char *expected = xformat("expected %s", figure_label(worst->expected.busbw_gbs).text);
    series_add(chart_add_series(&chart, "expected", expected), (struct point){x, worst->expected.busbw_gbs, NAN, NAN});
    AUTO_FREE char *title =
        xformat("%s%s", group->test, isnan(worst->expected.busbw_gbs) ? " (no expected bandwidth)" : "");
    chart_draw(&chart, title, out);
}

static bool has_bandwidth(const struct sweep *sweep)
{
    return !sweep_measures_latency(sweep) && sweep->ranks != 1;
}

/* A name that is shared by sweeps that differ only in their number of nodes, or NULL. The caller frees it. */
static char *series_of(const struct sweep *sweep)
{
    if (sweep->node_count < 2 || !has_bandwidth(sweep))
        return NULL;
    AUTO_FREE char *kind = sweep_variant_name(sweep);
    int64_t each = sweep->ranks / sweep->node_count;
    return xformat("%s%s, %" PRId64 " rank%s on each node", kind,
                   sweep->backend == BACKEND_HOST ? " in host memory" : "", each, plural(each));
}

static void draw_scaling(struct text *out, const sweep_test_group_list *groups, const char *series)
{
    AUTO_CHART chart = {.scale = SCALE_NODES, .unit = "GB/s"};
    chart_add_series(&chart, "measured", "measured");
    chart_add_series(&chart, "expected", "expected");
    EACH (group, groups) {
        const struct sweep *sweep = group->sweeps.at[0];
        AUTO_FREE char *own = series_of(sweep);
        if (!streq(own, series))
            continue;
        EACH (each, &group->sweeps)
            if ((*each)->complete)
                series_add(&chart.series.at[0],
                           (struct point){(double)sweep->node_count, (*each)->busbw_gbs, NAN, NAN});
        series_add(&chart.series.at[1], (struct point){(double)sweep->node_count, sweep->expected.busbw_gbs, NAN, NAN});
    }
    EACH (line, &chart.series)
        merge_points(&line->points);
    AUTO_FREE char *title = xformat("Scaling of %s", series);
    if (chart.series.at->points.count > 1)
        chart_draw(&chart, title, out);
}

/* The sweeps of a series on fewer nodes are in its scaling chart, and get their own only if they warn or fail. */
static void draw_all(struct page *page, const sweep_test_group_list *groups)
{
    AUTO_MAP most_nodes = {0};
    size_t drawn = 0;
    EACH (group, groups) {
        AUTO_FREE char *series = series_of(group->sweeps.at[0]);
        if (series && map_get(&most_nodes, series, UNKNOWN) < group->sweeps.at[0]->node_count)
            map_put(&most_nodes, series, group->sweeps.at[0]->node_count);
    }
    page_tags(page, "<div class=\"charts\">\n");
    EACH (group, groups) {
        const struct sweep *sweep = group->sweeps.at[0];
        AUTO_FREE char *series = series_of(sweep);
        bool stands_out = !series || sweep->node_count == map_get(&most_nodes, series, UNKNOWN) ||
                          sweep->status == STATUS_FAIL || sweep->status == STATUS_WARN;
        if (has_bandwidth(sweep) && stands_out && drawn++ < MOST_CHARTS)
            draw_sizes(page->out, group);
    }
    for (size_t i = 0; i < MIN(most_nodes.count, MOST_CHARTS); i++)
        draw_scaling(page->out, groups, most_nodes.at[i].key);
    page_tags(page, "</div>\n");
}

static void add_group_row(struct page *page, const struct sweep_test_group *group)
{
    const struct sweep *worst = group->sweeps.at[0];
    bool latency = sweep_measures_latency(worst);
    struct point spread = spread_of(group, 0);
    page_cell(page, worst->check);
    page_cell(page, group->test);
    page_status(page, worst->status, status_word(worst->status));
    page_count(page, (int64_t)group->sweeps.count);
    page_figure(page, spread.y);
    page_figure(page, latency ? spread.greatest : spread.least);
    page_figure(page, latency ? worst->expected.latency_us : worst->expected.busbw_gbs);
    page_cell(page, latency ? "us" : "GB/s");
}

void section_bandwidth(struct page *page, const struct result *result)
{
    AUTO(sweep_test_groups_free) sweep_test_group_list groups = {0};
    group_sweeps(result, &groups);
    if (!groups.count)
        return;
    page_heading(page, 2, 0, NULL, "Collectives");
    page_paragraph(page, "All rates are bus bandwidth. A sweep is judged at its largest size.%s",
                   page->html ? " A shaded band shows the range from the slowest to the fastest sweep." : "");
    if (page->html)
        draw_all(page, &groups);
    page_table(page, "check|test|status|>sweeps|>median|>worst|>expected|>unit");
    for (size_t i = 0; i < MIN(groups.count, MOST_TABLE_ROWS); i++)
        add_group_row(page, &groups.at[i]);
    page_more(page, groups.count, MOST_TABLE_ROWS, "tests");
}
