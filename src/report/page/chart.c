#include "report/page/chart.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"

enum { WIDTH = 400, HEIGHT = 230, LEFT = 52, RIGHT = 386, TOP = 28, BOTTOM = 194, MOST_TICKS = 7 };
/* Far beyond any measurement, and small enough for every sum and cast here. */
static const double LARGEST = 1e18;

struct frame {
    enum scale scale;
    double first, last; /* of x, on its scale */
    double top;
};

struct series *chart_add_series(struct chart *chart, const char *style, const char *label)
{
    struct series *series = PUSH(&chart->series);
    *series = (struct series){.style = style, .label = xstrdup(label)};
    return series;
}

void series_add(struct series *series, struct point point)
{
    if (point.x > 0 && point.x < LARGEST && point.y >= 0 && point.y < LARGEST && !(point.greatest >= LARGEST))
        *PUSH(&series->points) = point;
}

void chart_free(struct chart *chart)
{
    EACH (series, &chart->series) {
        free(series->label);
        list_free(&series->points);
    }
    list_free(&chart->series);
}

void figure_open(struct text *out, const char *kind, const char *title, double width, double height)
{
    markup_add(out,
               "<figure class=\"%s\"><figcaption>%s</figcaption><svg viewBox=\"0 0 %.0f %.0f\" role=\"img\" "
               "aria-label=\"%s\">\n",
               kind, title, width, height, title);
}

void figure_close(struct text *out)
{
    text_add(out, "</svg></figure>\n");
}

char *shortened(const char *name, size_t most)
{
    size_t length = strlen(name);
    if (length <= most)
        return xstrdup(name);
    size_t head = (most - 1) / 3, tail = length - (most - 1 - head);
    while (head && (name[head] & 0xc0) == 0x80)
        head--;
    while ((name[tail] & 0xc0) == 0x80)
        tail++;
    return xformat("%.*s\u2026%s", (int)head, name, name + tail);
}

/* 1, 2 or 5 times a power of ten, so that `range` has at most `most` steps. */
static double round_step(double range, int most)
{
    double least = fmax(range, 1e-9) / most, power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static double on_scale(enum scale scale, double x)
{
    return scale == SCALE_SECONDS ? x : log2(x);
}

static double across(const struct frame *frame, double x)
{
    double range = frame->last - frame->first;
    return LEFT + (RIGHT - LEFT) * (range > 0 ? (on_scale(frame->scale, x) - frame->first) / range : 0.5);
}

static double down(const struct frame *frame, double y)
{
    return BOTTOM - (BOTTOM - TOP) * y / frame->top;
}

static void add_tick(struct text *out, double x, const char *label)
{
    markup_add(out, "<path class=\"axis\" d=\"M%.1f %dv4\"/><text class=\"middle\" x=\"%.1f\" y=\"%d\">%s</text>\n", x,
               BOTTOM, x, BOTTOM + 16, label);
}

/* Returns the axis' title. */
static const char *add_ticks(struct text *out, const struct frame *frame)
{
    if (frame->scale == SCALE_SECONDS) {
        double unit = frame->last > 3 * 3600 ? 3600 : frame->last > 180 ? 60 : 1;
        double step = round_step(frame->last / unit, MOST_TICKS);
        for (int i = 0; i * step * unit <= frame->last; i++) {
            AUTO_FREE char *label = xformat("%g", i * step);
            add_tick(out, across(frame, i * step * unit), label);
        }
        return unit == 1 ? "seconds" : unit == 60 ? "minutes" : "hours";
    }
    int step = (int)fmax(ceil((frame->last - frame->first) / MOST_TICKS), 1);
    double last = exp2(frame->last);
    /* The last point has its tick, whatever it is. */
    for (int power = (int)ceil(frame->first - 0.01);; power += step) {
        bool is_last = power > frame->last - 0.7 * step;
        double x = is_last ? round(last) : exp2(power);
        AUTO_FREE char *label =
            frame->scale == SCALE_BYTES ? xstrdup(bytes_label((int64_t)x).text) : xformat("%.0f", x);
        add_tick(out, across(frame, x), label);
        if (is_last)
            return frame->scale == SCALE_BYTES ? "message size" : "nodes";
    }
}

static void add_axes(struct text *out, const struct frame *frame, double step, const char *unit)
{
    for (int i = 0; i * step <= frame->top * 1.001; i++)
        markup_add(out, "<path class=\"%s\" d=\"M%d %.1fH%d\"/><text class=\"end\" x=\"%d\" y=\"%.1f\">%.4g</text>\n",
                   i ? "grid" : "axis", LEFT, down(frame, i * step), RIGHT, LEFT - 5, down(frame, i * step) + 4,
                   i * step);
    const char *title = add_ticks(out, frame);
    markup_add(out, "<text class=\"middle\" x=\"%d\" y=\"%d\">%s</text><text x=\"0\" y=\"14\">%s</text>\n",
               (LEFT + RIGHT) / 2, HEIGHT - 4, title, unit);
}

static void add_band(struct text *out, const struct frame *frame, const point_list *points)
{
    AUTO_TEXT outline = {0};
    for (size_t i = 0; i < 2 * points->count; i++) {
        const struct point *point = &points->at[i < points->count ? i : 2 * points->count - 1 - i];
        if (point->least >= 0 && point->least <= point->greatest)
            text_add_item(&outline, " ", "%.1f,%.1f", across(frame, point->x),
                          down(frame, i < points->count ? point->greatest : point->least));
    }
    if (outline.length)
        text_add(out, "<polygon class=\"band\" points=\"%s\"/>\n", outline.data);
}

static void add_line(struct text *out, const struct frame *frame, const struct series *series)
{
    AUTO_TEXT path = {0}, dots = {0};
    EACH (point, &series->points) {
        text_add_item(&path, " ", "%.1f,%.1f", across(frame, point->x), down(frame, point->y));
        text_add(&dots, "M%.1f %.1fh0", across(frame, point->x), down(frame, point->y));
    }
    add_band(out, frame, &series->points);
    bool is_expected = streq(series->style, "expected");
    if (is_expected && series->points.count == 1)
        text_add(out, "<path class=\"expected\" d=\"M%d %.1fH%d\"/>\n", LEFT, down(frame, series->points.at->y), RIGHT);
    else
        text_add(out, "<polyline class=\"%s\" points=\"%s\"/>\n", series->style, text_string(&path));
    if (!is_expected && series->points.count <= 40)
        text_add(out, "<path class=\"%s dots\" d=\"%s\"/>\n", series->style, text_string(&dots));
}

void chart_draw(const struct chart *chart, const char *title, struct text *out)
{
    struct frame frame = {chart->scale, chart->scale == SCALE_SECONDS ? 0 : INFINITY, -INFINITY, 0};
    EACH (series, &chart->series) {
        EACH (point, &series->points) {
            frame.first = fmin(frame.first, on_scale(chart->scale, point->x));
            frame.last = fmax(frame.last, on_scale(chart->scale, point->x));
            frame.top = fmax(frame.top, fmax(point->y, point->greatest));
        }
    }
    if (frame.last < frame.first)
        return;
    double step = round_step(frame.top * 1.03, 6), x = LEFT + 6;
    frame.top = step * fmax(ceil(frame.top * 1.03 / step), 1);
    figure_open(out, "chart", title, WIDTH, HEIGHT);
    add_axes(out, &frame, step, chart->unit);
    EACH (series, &chart->series) {
        if (!series->points.count)
            continue;
        AUTO_FREE char *label = shortened(series->label, streq(series->style, "slowest") ? 12 : 20);
        add_line(out, &frame, series);
        markup_add(out, "<path class=\"%s\" d=\"M%.0f 10h15\"/><text x=\"%.0f\" y=\"14\">%s</text>\n", series->style, x,
                   x + 19, label);
        x += 27 + 6.3 * (double)MIN(strlen(label), 20);
    }
    figure_close(out);
}
