/* How each GPU stands among its peers. */
#include <stdlib.h>
#include <string.h>

#include "base/stats.h"
#include "checks/gpu/check.h"
#include "report/page/chart.h"
#include "report/page/sections.h"

enum { WIDTH = 800, LEFT = 130, RIGHT = 780, ROW = 34, LEAST_PERCENT = 40, MOST_PERCENT = 120 };
enum { OUTLIER_PERCENT = 90, MOST_OUTLIERS = 24 };

/* NaN where either is unknown. */
static double percent_of_peers(const struct gpu_test *gpu, enum figure figure)
{
    return gpu->peers.of[figure] > 0 ? 100 * gpu->measured.of[figure] / gpu->peers.of[figure] : NAN;
}

struct standing {
    const struct gpu_test *slowest;
    size_t count;
    double median;
};

static struct standing standing_in(const gpu_test_list *gpus, enum figure figure)
{
    AUTO(list_free) real_list values = {0};
    const struct gpu_test *slowest = NULL;
    EACH (gpu, gpus) {
        if (isnan(gpu->measured.of[figure]))
            continue;
        *PUSH(&values) = gpu->measured.of[figure];
        slowest = !slowest || gpu->measured.of[figure] < slowest->measured.of[figure] ? gpu : slowest;
    }
    return (struct standing){slowest, values.count, median(values.at, values.count)};
}

static double across(double percent)
{
    return LEFT + (RIGHT - LEFT) * (fmin(fmax(percent, LEAST_PERCENT), MOST_PERCENT) - LEAST_PERCENT) /
                      (MOST_PERCENT - LEAST_PERCENT);
}

/* A dot for each percent that any GPU has, which grows with their number. */
static void draw_figure(struct text *out, const gpu_test_list *gpus, enum figure figure, double median, double y)
{
    size_t counts[MOST_PERCENT + 1] = {0};
    const struct gpu_test *furthest = NULL;
    double least = OUTLIER_PERCENT;
    EACH (gpu, gpus) {
        double percent = percent_of_peers(gpu, figure);
        percent = isnan(percent) ? 100 * gpu->measured.of[figure] / median : percent;
        if (isnan(percent))
            continue;
        counts[(size_t)round(fmin(fmax(percent, LEAST_PERCENT), MOST_PERCENT))]++;
        furthest = percent < least ? gpu : furthest;
        least = fmin(least, percent);
    }
    markup_add(out, "<path class=\"grid\" d=\"M%d %.0fH%d\"/><text class=\"end\" x=\"%d\" y=\"%.0f\">%s</text>\n", LEFT,
               y, RIGHT, LEFT - 12, y + 4, figure_traits[figure].title);
    for (size_t percent = LEAST_PERCENT; percent <= MOST_PERCENT; percent++)
        if (counts[percent])
            markup_add(out,
                       "<circle class=\"%s\" cx=\"%.1f\" cy=\"%.0f\" r=\"%.1f\"><title>%zu at %zu%%</title></circle>",
                       percent < OUTLIER_PERCENT ? "alarm" : "usual", across((double)percent), y,
                       3.5 + 0.7 * log2((double)counts[percent]), counts[percent], percent);
    if (!furthest)
        return;
    AUTO_FREE char *part = part_name(furthest->node, furthest->name), *name = shortened(part, 32);
    markup_add(out, "<text class=\"alarm\" x=\"%.0f\" y=\"%.0f\">%s, %.0f%%</text>\n", across(least) - 4, y - 9, name,
               least);
}

static void draw_outliers(struct text *out, const gpu_test_list *gpus, const struct standing *standings)
{
    double bottom = 8, y = 24;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        bottom += standings[figure].count ? ROW : 0;
    figure_open(out, "outliers", "Each GPU against the median of its peers. A larger dot is more GPUs", WIDTH,
                bottom + 18);
    for (int percent = LEAST_PERCENT; percent <= MOST_PERCENT; percent += 10)
        markup_add(
            out, "<path class=\"%s\" d=\"M%.1f 4V%.0f\"/><text class=\"middle\" x=\"%.1f\" y=\"%.0f\">%s%d%%</text>\n",
            percent == 100 ? "expected" : "grid", across(percent), bottom, across(percent), bottom + 14,
            percent == LEAST_PERCENT ? "\u2264" : "", percent);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (standings[figure].count) {
            draw_figure(out, gpus, figure, standings[figure].median, y);
            y += ROW;
        }
    }
    figure_close(out);
}

struct outlier {
    const struct gpu_test *gpu;
    enum figure figure;
    double percent; /* of its peers, in its weakest figure */
};

static int weakest_first(const void *a, const void *b)
{
    const struct outlier *first = a, *second = b;
    if (first->gpu->status != second->gpu->status)
        return second->gpu->status - first->gpu->status;
    return first->percent != second->percent ? (first->percent > second->percent) - (first->percent < second->percent)
                                             : (first->gpu > second->gpu) - (first->gpu < second->gpu);
}

static void add_outliers(struct page *page, const gpu_test_list *gpus)
{
    AUTO(list_free) LIST(struct outlier) outliers = {0};
    EACH (gpu, gpus) {
        struct outlier outlier = {gpu, 0, INFINITY};
        for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
            if (percent_of_peers(gpu, figure) < outlier.percent)
                outlier = (struct outlier){gpu, figure, percent_of_peers(gpu, figure)};
        if (gpu->status > STATUS_PASS || outlier.percent < OUTLIER_PERCENT)
            *PUSH(&outliers) = outlier;
    }
    if (!outliers.count)
        return;
    qsort(outliers.at, outliers.count, sizeof *outliers.at, weakest_first);
    page_heading(page, 3, 0, NULL, "GPUs that did not pass, or are under %d%% of their peers", OUTLIER_PERCENT);
    page_table(page, "GPU|status|weakest in|>of peers, %|>hottest, \u00b0C|>mean power, W|>mean clock, MHz|slowed by");
    for (const struct outlier *each = outliers.at; each < outliers.at + MIN(outliers.count, MOST_OUTLIERS); each++) {
        const struct sensors *sensors = &each->gpu->sensors;
        AUTO_TEXT slowdowns = {0};
        EACH (slowdown, &sensors->slowdowns)
            text_add_item(&slowdowns, ", ", "%s", *slowdown);
        page_cellf(page, "%s %s", each->gpu->node, each->gpu->name);
        page_status(page, each->gpu->status, status_word(each->gpu->status));
        page_cell(page, isfinite(each->percent) ? figure_traits[each->figure].title : NULL);
        const double figures[] = {each->percent, sensors->max_temperature_c, sensors->mean_power_w,
                                  sensors->mean_clock_mhz};
        for (size_t i = 0; i < COUNT_OF(figures); i++)
            page_figure(page, figures[i]);
        page_cell(page, text_string(&slowdowns));
    }
    page_more(page, outliers.count, MOST_OUTLIERS, "GPUs");
}

void gpu_section(struct page *page, const struct result *result)
{
    struct standing standings[FIGURE_COUNT];
    bool any = false;
    if (!result->gpus.count)
        return;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        standings[figure] = standing_in(&result->gpus, figure);
        any |= standings[figure].count;
    }
    page_heading(page, 2, 0, NULL, "GPUs");
    if (any && page->html)
        draw_outliers(page->out, &result->gpus, standings);
    if (any)
        page_table(page, "figure|>GPUs|>expected|>median|>least|on");
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        const struct gpu_test *slowest = standings[figure].slowest;
        if (!slowest)
            continue;
        page_cellf(page, "%s, %s", figure_traits[figure].title, figure_traits[figure].unit);
        page_count(page, (int64_t)standings[figure].count);
        page_figure(page, slowest->expected.of[figure]);
        page_figure(page, standings[figure].median);
        page_figure(page, slowest->measured.of[figure]);
        page_cellf(page, "%s %s", slowest->node, slowest->name);
    }
    if (result->gpus.at->basis)
        page_paragraph(page, "Basis: %s.", result->gpus.at->basis);
    add_outliers(page, &result->gpus);
}
