/* Line charts, in SVG. */
#pragma once

#include "report/markup.h"

struct point {
    double x, y;
    double least, greatest; /* of a band around it, or NaN */
};

typedef LIST(struct point) point_list;

struct series {
    const char *style; /* measured, slowest or expected */
    char *label;
    point_list points; /* from left to right */
};

enum scale { SCALE_BYTES, SCALE_NODES, SCALE_SECONDS }; /* the first two are logarithmic */

struct chart {
    enum scale scale;
    const char *unit; /* of the vertical axis, which starts at 0 */
    LIST(struct series) series;
};

#define AUTO_CHART AUTO(chart_free) struct chart

/* The pointer lasts until the next series is added. */
struct series *chart_add_series(struct chart *chart, const char *style, const char *label);
/* A point that can't be drawn is left out. */
void series_add(struct series *series, struct point point);
/* Adds nothing if there are no points. */
void chart_draw(const struct chart *chart, const char *title, struct text *out);
void chart_free(struct chart *chart);

/* Opens a figure and its SVG. `title` is its caption too, and `kind` its class. */
void figure_open(struct text *out, const char *kind, const char *title, double width, double height);
void figure_close(struct text *out);
/* For a label with little room: its middle is left out if it has more than `most` characters. The caller frees it. */
char *shortened(const char *name, size_t most);
