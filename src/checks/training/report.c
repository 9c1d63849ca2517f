/* The report's section on training: a chart of where the time of a step goes, and a table. */
#include <stdlib.h>
#include <string.h>

#include "checks/training/check.h"
#include "checks/training/summary.h"
#include "report/page/chart.h"
#include "report/page/sections.h"

enum { WIDTH = 800, LEFT = 270, RIGHT = 720, ROW = 22, MAX_SHOWN = 24 };

typedef LIST(const struct training *) training_selection;

struct bar {
    char *label;
    double ms[3];
};

static const char *const part_names[] = {"data", "compute", "communication"};

static double bar_ms(const struct bar *bar)
{
    return bar->ms[0] + bar->ms[1] + bar->ms[2];
}

static int slowest_first(const void *a, const void *b)
{
    const struct training *first = *(const struct training *const *)a, *second = *(const struct training *const *)b;
    double one = fmax(first->samples_per_s, 0), other = fmax(second->samples_per_s, 0);
    if (first->status != second->status)
        return second->status - first->status;
    return one != other ? (one > other) - (one < other) : (first > second) - (first < second);
}

/* Chooses every training on all nodes. Of the baselines, it chooses only the worst and the median. */
static void choose(const training_list *trainings, int model, training_selection *chosen)
{
    AUTO(list_free) training_selection baselines = {0};
    EACH (training, trainings)
        if (training->model == model)
            *PUSH(training->baseline ? &baselines : chosen) = training;
    if (baselines.count)
        qsort(baselines.at, baselines.count, sizeof(const struct training *), slowest_first);
    for (size_t i = 0; i < baselines.count; i++)
        if (i == 0 || i == baselines.count / 2)
            *PUSH(chosen) = baselines.at[i];
}

/* The rank that the others wait for. NULL for a baseline or a single rank. */
static const struct training_rank *slowest_rank(const struct training *training)
{
    const struct training_rank *slowest = NULL;
    EACH (rank, &training->ranks)
        if (rank->node && (!slowest || rank->data_ms + rank->compute_ms > slowest->data_ms + slowest->compute_ms))
            slowest = rank;
    return training->ranks.count > 1 && !training->baseline ? slowest : NULL;
}

static void draw_bar(struct text *out, const struct bar *bar, double y, double scale)
{
    AUTO_FREE char *label = shortened(bar->label, 40);
    double x = LEFT;
    markup_add(out, "<text class=\"end\" x=\"%d\" y=\"%.0f\">%s</text>", LEFT - 8, y + 12, label);
    for (size_t part = 0; part < COUNT_OF(part_names); part++) {
        markup_add(
            out,
            "<rect class=\"%s\" x=\"%.1f\" y=\"%.0f\" width=\"%.1f\" height=\"16\"><title>%s: %s ms</title></rect>",
            part_names[part], x, y, scale * bar->ms[part], part_names[part], figure_label(bar->ms[part]).text);
        if (scale * bar->ms[part] > 34)
            markup_add(out, "<text class=\"middle%s\" x=\"%.1f\" y=\"%.0f\">%.0f%%</text>", part == 1 ? " light" : "",
                       x + scale * bar->ms[part] / 2, y + 12, 100 * bar->ms[part] / bar_ms(bar));
        x += scale * bar->ms[part];
    }
    markup_add(out, "<text x=\"%.1f\" y=\"%.0f\">%s ms</text>\n", x + 5, y + 12, figure_label(bar_ms(bar)).text);
}

static void draw_model(struct text *out, const training_selection *chosen, int model)
{
    AUTO(list_free) LIST(struct bar) bars = {0};
    double longest_ms = 0, y = 26;
    EACH (each, chosen) {
        const struct training *training = *each;
        const struct training_rank *rank = slowest_rank(training);
        if (training->model != model)
            continue;
        *PUSH(&bars) = (struct bar){training_label(training),
                                    {training->data_ms, training->compute_ms, training->communication_ms}};
        if (rank)
            *PUSH(&bars) =
                (struct bar){xformat("its slowest rank, %s %s", rank->node, rank->device ? rank->device : "CPU"),
                             {rank->data_ms, rank->compute_ms, rank->communication_ms}};
    }
    size_t drawable = 0;
    EACH (bar, &bars) {
        drawable += isnormal(bar_ms(bar)) != 0;
        longest_ms = isnormal(bar_ms(bar)) ? fmax(longest_ms, bar_ms(bar)) : longest_ms;
    }
    AUTO_FREE char *title = xformat("Where the time of one %s step goes", model_names[model]);
    if (drawable)
        figure_open(out, "steps", title, WIDTH, y + ROW * (double)drawable);
    for (int part = 0; drawable && part < (int)COUNT_OF(part_names); part++)
        markup_add(out, "<path class=\"%s\" d=\"M%d 4h12v12h-12z\"/><text x=\"%d\" y=\"14\">%s</text>\n",
                   part_names[part], LEFT + 90 * part, LEFT + 90 * part + 16, part_names[part]);
    EACH (bar, &bars) {
        if (isnormal(bar_ms(bar))) {
            draw_bar(out, bar, y, (RIGHT - LEFT) / longest_ms);
            y += ROW;
        }
        free(bar->label);
    }
    if (drawable)
        figure_close(out);
}

static void add_row(struct page *page, const struct training *training)
{
    AUTO_FREE char *label = training_label(training);
    const double figures[] = {training->samples_per_s, 100 * training->scaling_efficiency, training->data_ms,
                              training->compute_ms,    training->communication_ms,         training->step.p99_ms};
    page_cell(page, label);
    page_status(page, training->status, status_word(training->status));
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        page_figure(page, figures[i]);
}

void training_section(struct page *page, const struct result *result)
{
    AUTO(list_free) training_selection chosen = {0};
    for (int model = 0; model < MODEL_COUNT; model++)
        choose(&result->trainings, model, &chosen);
    chosen.count = MIN(chosen.count, MAX_SHOWN);
    if (!chosen.count)
        return;
    page_heading(page, 2, 0, NULL, "Training");
    if (chosen.count < result->trainings.count)
        page_paragraph(page, "Of the nodes that trained alone, only the worst and the median are shown.");
    for (int model = 0; page->html && model < MODEL_COUNT; model++)
        draw_model(page->out, &chosen, model);
    page_table(page, "training|status|>samples/s|>scaling, %|>data, ms|>compute, ms|>communication, ms|>p99 step, ms");
    EACH (training, &chosen)
        add_row(page, *training);
    EACH (each, &chosen) {
        const struct training *training = *each;
        AUTO_FREE char *label = training_label(training);
        if (!training->baseline)
            page_item(page, "%s%s%s: %s.%s%s%s", label, training->library ? ", with " : "",
                      training->library ? training->library : "", training->summary,
                      training->bottleneck == UNKNOWN ? "" : " The bottleneck is ",
                      training->bottleneck == UNKNOWN ? "" : bottleneck_label(training->bottleneck),
                      training->bottleneck == UNKNOWN ? "" : ".");
    }
}
