#include "checks/links/analysis/analysis.h"

#include <stdlib.h>

#include "base/stats.h"
#include "checks/links/check.h"

/* Leaves are numbered in the order in which their first ports come, so that the host order is kept. */
static void group_ports(struct link_analysis *analysis)
{
    const struct links *links = analysis->links;
    EACH (port, &links->ports) {
        while (analysis->rails.count <= (size_t)port->rail)
            PUSH(&analysis->rails);
        analysis->rails.at[port->rail].count++;
        analysis->rails.at[port->rail].unplaced |= !port->leaf;
    }
    size_t placed = 0;
    EACH (rail, &analysis->rails) {
        AUTO_JSON *numbers = json_object();
        rail->first = placed;
        rail->first_leaf = analysis->leaves.count;
        for (size_t i = 0; rail->count && i < links->ports.count; i++) {
            const struct port *port = &links->ports.at[i];
            const char *key = port->leaf ? port->leaf : "";
            if (port->rail != rail - analysis->rails.at)
                continue;
            if (!json_object_get(numbers, key)) {
                json_object_set_new_nocheck(numbers, key, json_integer((json_int_t)analysis->leaves.count));
                *PUSH(&analysis->leaves) = (struct leaf_view){.name = port->leaf, .rail = (size_t)port->rail};
            }
            analysis->ports[i].leaf = (size_t)json_get_int(numbers, key);
            analysis_leaf(analysis, i)->count++;
        }
        rail->leaves = analysis->leaves.count - rail->first_leaf;
        placed += rail->count;
    }
    placed = 0;
    EACH (leaf, &analysis->leaves) {
        leaf->first = placed;
        placed += leaf->count;
        leaf->count = 0;
    }
    for (size_t i = 0; i < links->ports.count; i++) {
        struct leaf_view *leaf = analysis_leaf(analysis, i);
        analysis->order[leaf->first + leaf->count++] = i;
    }
}

int *analysis_pairs_beside(const struct link_analysis *analysis, const struct reading *reading)
{
    return &analysis->pairs_in_round[(size_t)reading->round * analysis->rails.count +
                                     (size_t)analysis->links->ports.at[reading->from].rail];
}

static void index_readings(struct link_analysis *analysis)
{
    const struct links *links = analysis->links;
    analysis->pairs_in_round = xcalloc(((size_t)links_rounds(links) + 1) * analysis->rails.count, sizeof(int));
    EACH (reading, &links->readings)
        EACH_WAY (way)
            analysis->ports[reading_end(reading, way)].count++;
    size_t placed = 0;
    for (size_t i = 0; i < links->ports.count; i++) {
        analysis->ports[i].first = placed;
        placed += analysis->ports[i].count;
        analysis->ports[i].count = 0;
    }
    AUTO_FREE int64_t *latest = xcalloc(analysis->rails.count * PURPOSE_COUNT, sizeof *latest);
    EACH (reading, &links->readings) {
        int64_t number = links->ports.at[reading->from].rail;
        struct rail_view *rail = &analysis->rails.at[number];
        if (reading->purpose == PURPOSE_SPLIT && latest[number * PURPOSE_COUNT + PURPOSE_SPLIT] != reading->round)
            *PUSH(&rail->split_rounds) = reading->round;
        rail->rounds[reading->purpose] += latest[number * PURPOSE_COUNT + reading->purpose] != reading->round;
        latest[number * PURPOSE_COUNT + reading->purpose] = reading->round;
        if (reading->purpose == PURPOSE_ACROSS && rail->rounds[PURPOSE_ACROSS] <= MOST_ACROSS_ROUNDS)
            rail->across_rounds[rail->rounds[PURPOSE_ACROSS] - 1] = reading->round;
        *analysis_pairs_beside(analysis, reading) +=
            reading->from < reading->to && reading->purpose != PURPOSE_HOST && reading->purpose != PURPOSE_DUPLEX;
        analysis->longer_rounds +=
            reading->longer && (reading == links->readings.at || reading[-1].round != reading->round);
        EACH_WAY (way) {
            struct port_view *port = &analysis->ports[reading_end(reading, way)];
            analysis->touching[port->first + port->count++] = (size_t)(reading - links->readings.at);
        }
        struct port_view *sender = &analysis->ports[reading->from];
        if (reading->outcome < OUTCOME_UNCONFIRMED || reading->purpose == PURPOSE_HOST)
            sender->rounds[reading->purpose]++;
        else
            sender->voids += reading->purpose == PURPOSE_WITNESS || reading->purpose == PURPOSE_MUTUAL;
    }
}

static int64_t usual_mtu(const struct link_analysis *analysis, const struct rail_view *rail)
{
    AUTO(list_free) real_list mtus = {0};
    EACH_PORT (port, analysis, rail)
        if (analysis->links->ports.at[*port].mtu > 0)
            *PUSH(&mtus) = (double)analysis->links->ports.at[*port].mtu;
    /* What more than half share is the median. */
    double middle = percentile(mtus.at, mtus.count, 50);
    size_t sharers = 0;
    EACH (mtu, &mtus)
        sharers += *mtu == middle;
    return 2 * sharers > mtus.count ? (int64_t)middle : UNKNOWN;
}

/* Such a port can be fast with one partner and fail with the next. */
static void mark_faulty_ports(struct link_analysis *analysis)
{
    EACH (rail, &analysis->rails) {
        rail->mtu = usual_mtu(analysis, rail);
        EACH_PORT (index, analysis, rail) {
            const struct port *port = &analysis->links->ports.at[*index];
            analysis->ports[*index].faulty = mtus_differ(port->mtu, rail->mtu);
            EACH (tally, &port->counters)
                analysis->ports[*index].faulty |= counters_confirm_errors(tally);
        }
    }
}

void analysis_make(struct link_analysis *analysis, const struct facts *facts, const struct catalog *catalog)
{
    const struct links *links = &facts->links;
    *analysis = (struct link_analysis){.links = links,
                                       .has_ratio = !isnan(facts->request.plan.expect.oversubscription),
                                       .ordered_share = 1 / fmax(facts->request.plan.expect.oversubscription, 1),
                                       .ports = xcalloc(links->ports.count, sizeof *analysis->ports),
                                       .order = xcalloc(links->ports.count, sizeof *analysis->order),
                                       .touching = xcalloc(2 * links->readings.count, sizeof *analysis->touching),
                                       .scores = xcalloc(links->readings.count, sizeof *analysis->scores),
                                       .flows = xcalloc(links->readings.count, sizeof *analysis->flows)};
    group_ports(analysis);
    index_readings(analysis);
    analysis_rates(analysis, facts, catalog);
    analysis_discard_starved(analysis);
    mark_faulty_ports(analysis);
    analysis_open_flows(analysis);
    analysis_screen_sides(analysis);
    analysis_scatter(analysis);
    analysis_compare_flows(analysis);
    /* Two witnesses do only once the planner has had its chance to ask for a third. */
    bool cut_short = facts->end.reason != UNKNOWN && !facts_check_end(facts, check_id(&links_check));
    analysis_weigh_sides(analysis, cut_short ? 3 : 2);
    analysis_compare_flows(analysis);
    analysis_find_islands(analysis);
    analysis_dips(analysis);
    analysis_groups(analysis);
    analysis_fabric(analysis);
    analysis_doubt_collisions(analysis);
}

void analysis_free(struct link_analysis *analysis)
{
    free(analysis->ports);
    free(analysis->order);
    free(analysis->touching);
    free(analysis->scores);
    free(analysis->flows);
    free(analysis->pairs_in_round);
    list_free(&analysis->leaves);
    EACH (rail, &analysis->rails)
        list_free(&rail->split_rounds);
    list_free(&analysis->rails);
}
