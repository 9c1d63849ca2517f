/* A few nodes get a row each, with figures. Many are wrapped into strips, in which a node is a column; no cell is ever
 * averaged away, and the bad ones are ringed and named. */
#include "checks/links/report_heat_map.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "report/page/chart.h"

enum { WIDTH = 800, MOST_ROWS = 32, ROW = 17, MOST_COLUMNS = 128, STRIP_WIDTH = 768, MARGIN = 16, MOST_RAILS = 64 };
/* The numbers of the style sheet's classes. */
enum { BIN_DEAD = 5, BIN_EMPTY, BIN_UNMEASURED, BIN_COUNT };

static const char *const bin_words[BIN_COUNT] = {"95% or more", "90 to 95%", "75 to 90%", "50 to 75%",
                                                 "under 50%",   "dead",      NULL,        "not measured"};

struct map {
    struct text *out;
    LIST(const char *) nodes;
    size_t rails;
    const struct port **cells; /* node by node */
    const char *rail_names[MOST_RAILS];
    double full_gbs[MOST_RAILS];
};

static double rate_of(const struct port *port)
{
    return fmin(port->sends_gbs, port->receives_gbs);
}

static const struct port *cell_at(const struct map *map, size_t node, size_t rail)
{
    return map->cells[node * map->rails + rail];
}

static int bin_at(const struct map *map, size_t node, size_t rail)
{
    static const double least[] = {0.95, 0.9, 0.75, 0.5, 1e-9};
    const struct port *port = cell_at(map, node, rail);
    if (!port)
        return BIN_EMPTY;
    double share = rate_of(port) == 0 ? 0 : rate_of(port) / map->full_gbs[rail];
    int bin = 0;
    while (bin < BIN_DEAD && share < least[bin])
        bin++;
    return isnan(share) ? BIN_UNMEASURED : bin;
}

static bool is_bad(const struct port *port)
{
    return port && port->status == STATUS_FAIL;
}

static void add_tooltip(struct text *out, const struct port *port)
{
    markup_add(out, "<title>%s %s: %s%s</title>", port->node, port->nic,
               isnan(rate_of(port)) ? "not measured" : figure_label(rate_of(port)).text,
               isnan(rate_of(port)) ? "" : " GB/s");
}

static void add_legend(struct text *out)
{
    int x = 1;
    for (int bin = 0; bin < BIN_COUNT; bin++) {
        if (!bin_words[bin])
            continue;
        markup_add(out, "<path class=\"b%d\" d=\"M%d 4h12v12h-12z\"/><text x=\"%d\" y=\"14\">%s</text>\n", bin, x,
                   x + 16, bin_words[bin]);
        x += 30 + 7 * (int)strlen(bin_words[bin]);
    }
    markup_add(out, "<circle class=\"ring\" cx=\"%d\" cy=\"10\" r=\"5.5\"/><text x=\"%d\" y=\"14\">failed</text>\n",
               x + 6, x + 16);
}

static void draw_rows(const struct map *map)
{
    struct text *out = map->out;
    double left = 150, width = fmin((WIDTH - left) / (double)map->rails, 110), top = 44;
    for (size_t rail = 0; rail < map->rails; rail++) {
        AUTO_FREE char *name =
            shortened(map->rail_names[rail] ? map->rail_names[rail] : "", (size_t)fmax(width / 7, 4));
        markup_add(out, "<text class=\"middle\" x=\"%.1f\" y=\"%.0f\">%s</text>", left + width * ((double)rail + 0.5),
                   top - 5, name);
    }
    for (size_t node = 0; node < map->nodes.count; node++) {
        double y = top + ROW * (double)node;
        bool bad = false;
        for (size_t rail = 0; rail < map->rails; rail++) {
            const struct port *port = cell_at(map, node, rail);
            double x = left + width * (double)rail;
            int bin = bin_at(map, node, rail);
            if (!port)
                continue;
            bad |= is_bad(port);
            markup_add(out, "<rect class=\"cell b%d\" x=\"%.1f\" y=\"%.0f\" width=\"%.1f\" height=\"%d\">", bin, x, y,
                       width, ROW);
            add_tooltip(out, port);
            markup_add(out, "</rect><text class=\"middle%s\" x=\"%.1f\" y=\"%.0f\">%s</text>", bin >= 3 ? " light" : "",
                       x + width / 2, y + 12, isnan(rate_of(port)) ? "" : figure_label(rate_of(port)).text);
            if (is_bad(port))
                markup_add(out, "<rect class=\"ring\" x=\"%.1f\" y=\"%.0f\" width=\"%.1f\" height=\"%d\" rx=\"7\"/>",
                           x + 1, y + 1, width - 2, ROW - 2);
        }
        AUTO_FREE char *name = shortened(map->nodes.at[node], 20);
        markup_add(out, "<text class=\"end%s\" x=\"%.0f\" y=\"%.0f\">%s</text>\n", bad ? " alarm" : "", left - 6,
                   y + 12, name);
    }
}

struct strip {
    size_t first, count;
    double width, height; /* of a cell */
};

enum { STRIP_TOP = 13 };

/* One path for each colour, of runs of cells. */
static void add_cells(const struct map *map, const struct strip *strip)
{
    struct text paths[BIN_COUNT] = {0};
    for (size_t rail = 0; rail < map->rails; rail++) {
        for (size_t column = 0, end; column < strip->count; column = end) {
            int bin = bin_at(map, strip->first + column, rail);
            for (end = column + 1; end < strip->count && bin_at(map, strip->first + end, rail) == bin;)
                end++;
            double length = strip->width * (double)(end - column);
            text_add(&paths[bin], "M%g %gh%gv%gh-%gz", MARGIN + strip->width * (double)column,
                     STRIP_TOP + strip->height * (double)rail, length, strip->height, length);
        }
    }
    for (int bin = 0; bin < BIN_COUNT; bin++) {
        if (paths[bin].length)
            text_add(map->out, "<path class=\"b%d\" d=\"%s\"/>\n", bin, paths[bin].data);
        text_free(&paths[bin]);
    }
}

/* Between the rails, and after every eighth node, to count by. */
static void add_grid(const struct map *map, const struct strip *strip)
{
    text_add(map->out, "<path class=\"cell\" stroke-width=\".5\" d=\"");
    for (size_t rail = 1; rail < map->rails; rail++)
        text_add(map->out, "M%d %gh%g", MARGIN, STRIP_TOP + strip->height * (double)rail,
                 strip->width * (double)strip->count);
    for (size_t column = 8; column < strip->count; column += 8)
        text_add(map->out, "M%g %dv%g", MARGIN + strip->width * (double)column, STRIP_TOP,
                 strip->height * (double)map->rails);
    text_add(map->out, "\"/>\n");
}

/* Rings the bad cells, and names their nodes below as far as there is room. Returns whether there were any. */
static bool add_marks(const struct map *map, const struct strip *strip, struct text *marks)
{
    double taken = 0, bottom = STRIP_TOP + strip->height * (double)map->rails;
    for (size_t column = 0; column < strip->count; column++) {
        const struct port *worst = NULL;
        size_t bad = 0;
        double x = MARGIN + strip->width * ((double)column + 0.5);
        for (size_t rail = 0; rail < map->rails; rail++) {
            const struct port *port = cell_at(map, strip->first + column, rail);
            if (!is_bad(port))
                continue;
            worst = port;
            bad++;
            text_add(marks, "<circle class=\"ring\" pointer-events=\"all\" cx=\"%g\" cy=\"%g\" r=\"%g\">", x,
                     STRIP_TOP + strip->height * ((double)rail + 0.5), fmax(strip->width, strip->height) * 0.9);
            add_tooltip(marks, port);
            text_add(marks, "</circle>");
        }
        if (!worst)
            continue;
        AUTO_FREE char *part = part_name(worst->node, bad == 1 ? worst->nic : NULL), *name = shortened(part, 30);
        double length = 7.6 * (double)strlen(name), start = fmax(fmin(x - length / 2, WIDTH - length), 0);
        start = fmax(start, taken);
        if (start > x + length || start + length > WIDTH)
            continue;
        markup_add(marks, "<text class=\"alarm middle\" x=\"%.0f\" y=\"%.0f\">%s</text>\n", start + length / 2,
                   bottom + 13, name);
        taken = start + length + 4;
    }
    return marks->length;
}

static void draw_strip(const struct map *map, const struct strip *strip)
{
    AUTO_TEXT marks = {0};
    AUTO_FREE char *first = shortened(map->nodes.at[strip->first], 40),
                   *last = shortened(map->nodes.at[strip->first + strip->count - 1], 40);
    double height = STRIP_TOP + strip->height * (double)map->rails + (add_marks(map, strip, &marks) ? 18 : 3);
    markup_add(map->out, "<svg class=\"heat\" viewBox=\"0 0 %d %.0f\" role=\"img\" aria-label=\"%s to %s\">", WIDTH,
               height, first, last);
    markup_add(map->out, "<text x=\"%d\" y=\"10\">%s to %s</text>\n", MARGIN, first, last);
    add_cells(map, strip);
    add_grid(map, strip);
    text_add(map->out, "%s</svg>\n", text_string(&marks));
}

static void draw_strips(const struct map *map)
{
    size_t columns = map->nodes.count > 256 ? MOST_COLUMNS : MOST_COLUMNS / 2;
    struct strip strip = {.width = (double)STRIP_WIDTH / (double)columns, .height = columns == MOST_COLUMNS ? 5 : 10};
    for (; strip.first < map->nodes.count; strip.first += columns) {
        strip.count = MIN(columns, map->nodes.count - strip.first);
        draw_strip(map, &strip);
    }
}

/* A rail that is slow as a whole is held against its line rate, and not against itself. */
static void lay_out(struct map *map, const struct fabric *fabric)
{
    AUTO_JSON *rows = json_object();
    EACH (port, &fabric->ports) {
        if (port->rail < 0 || port->rail >= MOST_RAILS)
            continue;
        if (!json_object_get(rows, port->node)) {
            json_object_set_new_nocheck(rows, port->node, json_integer((json_int_t)map->nodes.count));
            *PUSH(&map->nodes) = port->node;
        }
        map->rails = MAX(map->rails, (size_t)port->rail + 1);
        map->rail_names[port->rail] = map->rail_names[port->rail] ? map->rail_names[port->rail] : port->nic;
    }
    map->cells = xcalloc(map->nodes.count * map->rails + 1, sizeof(const struct port *));
    EACH (port, &fabric->ports)
        if (port->rail >= 0 && port->rail < MOST_RAILS)
            map->cells[(size_t)json_get_int(rows, port->node) * map->rails + (size_t)port->rail] = port;
    EACH (rail, &fabric->rails)
        if (rail->rail >= 0 && rail->rail < MOST_RAILS)
            map->full_gbs[rail->rail] =
                !rail->at_line_rate && rail->line_gbit > 0 ? rail->line_gbit / 8 : rail->usual_gbs;
}

void heat_map_draw(const struct fabric *fabric, struct text *out)
{
    struct map map = {.out = out};
    lay_out(&map, fabric);
    bool few = map.nodes.count <= MOST_ROWS && map.rails <= 16;
    AUTO_FREE char *title =
        few ? xstrdup("Each NIC's slower direction in GB/s, coloured by its share of the rail's healthy rate")
            : xformat("Each NIC's slower direction, as a share of the rail's healthy rate. A column is a node, and the "
                      "rows are the rails from %s down",
                      map.rail_names[0] ? map.rail_names[0] : "the first");
    if (map.nodes.count) {
        figure_open(out, "map", title, WIDTH, few ? 46 + ROW * (double)map.nodes.count : 20);
        add_legend(out);
        if (few)
            draw_rows(&map);
        figure_close(out);
    }
    if (!few)
        draw_strips(&map);
    free(map.cells);
    list_free(&map.nodes);
}
