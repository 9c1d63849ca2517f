/* Bus bandwidth against the size of a message, and against the number of nodes. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/stats.h"
#include "report/page/chart.h"
#include "sweep/report/report.h"

enum { MOST_CHARTS = 24, MOST_FAMILIES = 80 };

static double figure_of(const struct sweep *sweep)
{
    return sweep_is_of_latency(sweep) ? sweep->latency_us : sweep->busbw_gbs;
}

/* The sweeps' figures, as a median with its range. */
static struct point spread_of(const struct sweep_set *family, double x)
{
    AUTO(list_free) real_list figures = {0};
    EACH (sweep, &family->sweeps)
        if (!isnan(figure_of(*sweep)))
            *PUSH(&figures) = figure_of(*sweep);
    return (struct point){x, median(figures.at, figures.count), percentile(figures.at, figures.count, 0),
                          percentile(figures.at, figures.count, 100)};
}

static int by_x(const void *a, const void *b)
{
    double first = ((const struct point *)a)->x, second = ((const struct point *)b)->x;
    return (first > second) - (first < second);
}

static void add_curve(struct line *line, const struct sweep *sweep)
{
    AUTO(list_free) int_list sizes = {0};
    AUTO(list_free) real_list curve = {0};
    sweep_curve(sweep, &sizes, &curve);
    for (size_t i = 0; i < MIN(sizes.count, curve.count); i++)
        line_add(line, (struct point){(double)sizes.at[i], curve.at[i], NAN, NAN});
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

static void draw_sizes(struct text *out, const struct sweep_set *family)
{
    const struct sweep *worst = family->sweeps.at[0];
    AUTO_CHART chart = {.scale = SCALE_BYTES, .unit = "GB/s"};
    AUTO_FREE char *many = xformat("median of %zu", family->sweeps.count);
    struct line *measured = chart_line(&chart, "measured", family->sweeps.count > 1 ? many : "measured");
    EACH (sweep, &family->sweeps)
        add_curve(measured, *sweep);
    merge_points(&measured->points);
    if (!measured->points.count)
        return;
    double x = measured->points.at->x;
    if (family->sweeps.count > 1 && worst->status > STATUS_PASS)
        add_curve(chart_line(&chart, "slowest", sweep_only_node(worst) ? sweep_only_node(worst) : "the worst"), worst);
    AUTO_FREE char *expected = xformat("expected %s", figure_label(worst->expected.busbw_gbs).text);
    line_add(chart_line(&chart, "expected", expected), (struct point){x, worst->expected.busbw_gbs, NAN, NAN});
    AUTO_FREE char *title =
        xformat("%s%s", family->test, isnan(worst->expected.busbw_gbs) ? " (no expected figure)" : "");
    chart_draw(&chart, title, out);
}

static bool has_bandwidth(const struct sweep *sweep)
{
    return !sweep_is_of_latency(sweep) && sweep->ranks != 1;
}

/* Sweeps between nodes that differ only in how many took part. The caller frees it. */
static char *series_of(const struct sweep *sweep)
{
    if (sweep->node_count < 2 || !has_bandwidth(sweep))
        return NULL;
    AUTO_FREE char *kind = sweep_kind(sweep);
    int64_t each = sweep->ranks / sweep->node_count;
    return xformat("%s%s, %" PRId64 " rank%s a node", kind, sweep->backend == BACKEND_HOST ? " in host memory" : "",
                   each, plural(each));
}

static void draw_scaling(struct text *out, const sweep_set_list *families, const char *series)
{
    AUTO_CHART chart = {.scale = SCALE_NODES, .unit = "GB/s"};
    chart_line(&chart, "measured", "measured");
    chart_line(&chart, "expected", "expected");
    EACH (family, families) {
        const struct sweep *sweep = family->sweeps.at[0];
        AUTO_FREE char *own = series_of(sweep);
        if (!streq(own, series))
            continue;
        EACH (each, &family->sweeps)
            if ((*each)->complete)
                line_add(&chart.lines.at[0], (struct point){(double)sweep->node_count, (*each)->busbw_gbs, NAN, NAN});
        line_add(&chart.lines.at[1], (struct point){(double)sweep->node_count, sweep->expected.busbw_gbs, NAN, NAN});
    }
    EACH (line, &chart.lines)
        merge_points(&line->points);
    AUTO_FREE char *title = xformat("Scaling of %s", series);
    if (chart.lines.at->points.count > 1)
        chart_draw(&chart, title, out);
}

/* The narrower sweeps of a series are in its scaling curve, and have a chart of their own only if they went wrong. */
static void draw_all(struct page *page, const sweep_set_list *families)
{
    AUTO_JSON *widest = json_object();
    size_t drawn = 0;
    EACH (family, families) {
        AUTO_FREE char *series = series_of(family->sweeps.at[0]);
        if (series && json_get_int(widest, series) < family->sweeps.at[0]->node_count)
            json_object_set_new_nocheck(widest, series, json_integer(family->sweeps.at[0]->node_count));
    }
    page_tags(page, "<div class=\"charts\">\n");
    EACH (family, families) {
        const struct sweep *sweep = family->sweeps.at[0];
        AUTO_FREE char *series = series_of(sweep);
        bool stands_out = !series || sweep->node_count == json_get_int(widest, series) ||
                          sweep->status == STATUS_FAIL || sweep->status == STATUS_WARN;
        if (has_bandwidth(sweep) && stands_out && drawn++ < MOST_CHARTS)
            draw_sizes(page->out, family);
    }
    const char *series;
    json_t *nodes;
    drawn = 0;
    json_object_foreach (widest, series, nodes)
        if (drawn++ < MOST_CHARTS)
            draw_scaling(page->out, families, series);
    page_tags(page, "</div>\n");
}

static void add_family(struct page *page, const struct sweep_set *family)
{
    const struct sweep *worst = family->sweeps.at[0];
    bool latency = sweep_is_of_latency(worst);
    struct point spread = spread_of(family, 0);
    page_cell(page, worst->check);
    page_cell(page, family->test);
    page_status(page, worst->status, status_word(worst->status));
    page_count(page, (int64_t)family->sweeps.count);
    page_figure(page, spread.y);
    page_figure(page, latency ? spread.greatest : spread.least);
    page_figure(page, latency ? worst->expected.latency_us : worst->expected.busbw_gbs);
    page_cell(page, latency ? "us" : "GB/s");
}

void section_bandwidth(struct page *page, const struct result *result)
{
    AUTO(sweep_sets_free) sweep_set_list families = {0};
    group_sweeps(result, &families);
    if (!families.count)
        return;
    page_heading(page, 2, 0, NULL, "Collectives");
    page_paragraph(page, "Bandwidth is bus bandwidth, and is judged at the largest size.%s",
                   page->html ? " A band spans the slowest and the fastest of several sweeps." : "");
    if (page->html)
        draw_all(page, &families);
    page_table(page, "check|test|status|>sweeps|>median|>worst|>expected|>unit");
    for (size_t i = 0; i < MIN(families.count, MOST_FAMILIES); i++)
        add_family(page, &families.at[i]);
    page_more(page, families.count, MOST_FAMILIES, "tests");
}
