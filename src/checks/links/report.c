#include <inttypes.h>
#include <stdlib.h>

#include "checks/links/check.h"
#include "checks/links/report_heat_map.h"
#include "report/page/sections.h"

enum { MOST_UPLINKS = 16 };

static void add_rail(struct page *page, const struct fabric *fabric, const struct rail_result *rail)
{
    const char *nic = NULL;
    double slowest_gbs = NAN;
    EACH (port, &fabric->ports) {
        if (port->rail != rail->rail)
            continue;
        nic = nic ? nic : port->nic;
        slowest_gbs = fmin(slowest_gbs, fmin(port->sends_gbs, port->receives_gbs));
    }
    page_cellf(page, "%" PRId64 " (%s)", rail->rail, nic ? nic : "");
    page_count(page, rail->ports);
    page_count(page, rail->leaves ? rail->leaves : UNKNOWN);
    page_count(page, rail->pairs);
    page_count(page, rail->leaves ? rail->crossing_pairs : UNKNOWN);
    const double figures[] = {rail->line_gbit, rail->usual_gbs, slowest_gbs, rail->bisection_gbs};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        page_figure(page, figures[i]);
}

/* Those that were proved least come first, since a large fabric has thousands. */
static int least_proved_first(const void *left, const void *right)
{
    const struct uplink_result *a = *(const struct uplink_result *const *)left,
                               *b = *(const struct uplink_result *const *)right;
    double one = isnan(a->proved_share) ? 0 : a->proved_share, other = isnan(b->proved_share) ? 0 : b->proved_share;
    return one != other ? (one > other) - (one < other) : (a > b) - (a < b);
}

static void add_uplinks(struct page *page, const struct fabric *fabric)
{
    AUTO(list_free) LIST(const struct uplink_result *) sorted = {0};
    EACH (uplink, &fabric->uplinks)
        *PUSH(&sorted) = uplink;
    if (!sorted.count)
        return;
    qsort(sorted.at, sorted.count, sizeof(const struct uplink_result *), least_proved_first);
    page_table(page, "uplink of|>rail|>ports|>proved, GB/s|>share of its load, %");
    for (size_t i = 0; i < MIN(sorted.count, MOST_UPLINKS); i++) {
        page_cell(page, sorted.at[i]->leaf);
        page_count(page, sorted.at[i]->rail);
        page_count(page, sorted.at[i]->ports);
        page_figure(page, sorted.at[i]->proved_gbs);
        page_cellf(page, "%.0f", 100 * sorted.at[i]->proved_share);
    }
    page_end(page);
    page_more(page, sorted.count, MOST_UPLINKS, "uplinks");
}

void links_section(struct page *page, const struct result *result)
{
    const struct fabric *fabric = &result->fabric;
    if (!fabric->rails.count)
        return;
    page_heading(page, 2, 0, NULL, "Links");
    page_table(page, "rail|>ports|>leaves|>pairs tested|>across leaves|>line rate, Gb/s|>usual, GB/s|>slowest, GB/s|"
                     ">bisection, GB/s");
    EACH (rail, &fabric->rails)
        add_rail(page, fabric, rail);
    page_end(page);
    add_uplinks(page, fabric);
    if (page->html)
        heat_map_draw(fabric, page->out);
}
