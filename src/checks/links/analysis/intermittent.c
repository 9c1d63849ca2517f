/* Ports that are fast in some readings and slow or dead in others. A dip has two ends and a path, so it is held against
 * a port only if the path is known to be good, the partner is cleared, and chance does not explain it. */
#include <stdlib.h>

#include "base/stats.h"
#include "checks/links/analysis/analysis.h"

/* A port is named after two rounds with a deep dip, or four with a shallow one. */
enum { DEEP_WEIGHT = 2, SHALLOW_WEIGHT = 1, NAMING_WEIGHT = 4 };
/* That some healthy port of the rail has as many dips as the one that is named. */
#define MOST_CHANCE 1e-3

/* How often the ports that are not under suspicion dip: [1] where all ports may load the uplinks, and [0] elsewhere. */
struct background {
    int flows[2], dips[2];
    int collisions;
};

static const struct reading *reading_at(const struct link_analysis *analysis, size_t index)
{
    return &analysis->links->readings.at[index];
}

static bool has_been_fast(const struct link_analysis *analysis, size_t port, enum way way)
{
    const struct port_view *view = &analysis->ports[port];
    return view->sides[way].health >= HEALTH_FAIR || view->dips.intermittent;
}

static bool ends_have_been_fast(const struct link_analysis *analysis, const struct reading *reading)
{
    bool fast = !mtus_differ(analysis->links->ports.at[reading->from].mtu, analysis->links->ports.at[reading->to].mtu);
    EACH_WAY (way)
        fast =
            fast && has_been_fast(analysis, reading_end(reading, way), way) &&
            (!purpose_is_duplex(reading->purpose) || has_been_fast(analysis, reading_end(reading, way), opposite(way)));
    return fast;
}

/* A lost packet takes a reading's score, and makes it deep only if its rate fell too. */
bool analysis_is_deep(const struct link_analysis *analysis, size_t index)
{
    const struct reading *reading = reading_at(analysis, index);
    const struct rail_view *rail = analysis_rail(analysis, (size_t)reading->from);
    double usual_gbs = purpose_is_duplex(reading->purpose) ? rail->duplex_gbs : rail->usual_gbs;
    return reading->outcome != OUTCOME_MEASURED ||
           reading->gbs < (rail->cpu_bound ? FAILING_SHARE : LOW_FLOW) * usual_gbs;
}

bool analysis_is_dip(const struct link_analysis *analysis, size_t index)
{
    const struct reading *reading = reading_at(analysis, index);
    if (!analysis->flows[index].slowed || !ends_have_been_fast(analysis, reading))
        return false;
    const struct rail_view *rail = analysis_rail(analysis, (size_t)reading->from);
    if (rail_is_unsteady(analysis, rail))
        return reading->outcome != OUTCOME_MEASURED;
    /* The noise is known only for one direction at a time, and a short wait for a CPU explains a small loss. */
    return analysis_is_deep(analysis, index) || reading->lost > 0 ||
           (!rail->cpu_bound && !purpose_is_duplex(reading->purpose) && analysis_is_precise(analysis, reading) &&
            !analysis_is_noisy(analysis) && !(reading->cpu_wait >= 1 - analysis->flows[index].score));
}

bool analysis_is_unexplained_dip(const struct link_analysis *analysis, size_t reading)
{
    if (!analysis_is_dip(analysis, reading))
        return false;
    const struct reading *read = reading_at(analysis, reading);
    /* A fast duplex pair proves its path only up to the duplex rate. */
    bool proved = analysis_is_local(analysis, read) || purpose_is_duplex(read->purpose) ||
                  analysis->flows[reading].score == 0 ||
                  !(read->gbs >= TOLERATED_SHARE * analysis_rail(analysis, (size_t)read->from)->duplex_gbs);
    return !analysis->flows[reading].may_collide && proved &&
           analysis->ports[read->from].island == analysis->ports[read->to].island;
}

static bool is_among_others(const struct link_analysis *analysis, const struct reading *reading)
{
    bool chosen =
        reading->purpose == PURPOSE_WITNESS || reading->purpose == PURPOSE_MUTUAL || reading->purpose == PURPOSE_QUIET;
    return !chosen && !analysis_is_local(analysis, reading) && *analysis_pairs_beside(analysis, reading) > FEW_PAIRS;
}

static void count_partners(const struct link_analysis *analysis, size_t port, size_t *counted_for)
{
    struct dips *dips = &analysis->ports[port].dips;
    EACH_READING (i, analysis, port) {
        if (!analysis_is_unexplained_dip(analysis, *i))
            continue;
        size_t partner = reading_partner(reading_at(analysis, *i), port);
        if (counted_for[partner] != port + 1) {
            counted_for[partner] = port + 1;
            dips->partners++;
        }
    }
}

/* Each of its dips was with a port that has dipped with more partners than it has. */
static bool is_cleared(const struct link_analysis *analysis, size_t port)
{
    EACH_READING (i, analysis, port)
        if (analysis_is_unexplained_dip(analysis, *i) &&
            analysis->ports[reading_partner(reading_at(analysis, *i), port)].dips.partners <=
                analysis->ports[port].dips.partners)
            return false;
    return !analysis->ports[port].faulty;
}

static void count_background(const struct link_analysis *analysis, struct background *backgrounds)
{
    EACH (reading, &analysis->links->readings) {
        size_t index = (size_t)(reading - analysis->links->readings.at);
        struct background *background = &backgrounds[analysis->links->ports.at[reading->from].rail];
        if (isnan(analysis->flows[index].score) || analysis->ports[reading->from].dips.partners > 1 ||
            analysis->ports[reading->to].dips.partners > 1)
            continue;
        bool among_others = is_among_others(analysis, reading), dip = analysis_is_dip(analysis, index);
        background->flows[among_others]++;
        background->dips[among_others] += among_others ? dip : analysis_is_unexplained_dip(analysis, index);
        background->collisions += dip && analysis->flows[index].may_collide;
    }
}

static void weigh_dips(const struct link_analysis *analysis, size_t port, const struct background *background)
{
    struct dips *dips = &analysis->ports[port].dips;
    int weight = 0, round_weight = 0, rounds = port_rounds(&analysis->ports[port]);
    int64_t round = 0;
    size_t first_partner = port;
    bool several_partners = false;
    double chance = (double)analysis_rail(analysis, port)->count;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = reading_at(analysis, *i);
        size_t partner = reading_partner(reading, port);
        if (!analysis_is_unexplained_dip(analysis, *i) || !is_cleared(analysis, partner))
            continue;
        first_partner = first_partner == port ? partner : first_partner;
        several_partners |= partner != first_partner;
        if (reading->round != round) {
            /* A dip this deep is not like those that congestion makes, unless it may have been a collision. */
            bool kind = is_among_others(analysis, reading) && analysis->flows[*i].score > FAILING_SHARE;
            double rate = background->dips[kind] / fmax(background->flows[kind], 1);
            /* One factor of the binomial term. */
            chance *= rate * (rounds - dips->own_rounds) / (dips->own_rounds + 1);
            dips->own_rounds++;
            round = reading->round;
            round_weight = 0;
        }
        int own_weight = analysis_is_deep(analysis, *i) ? DEEP_WEIGHT : SHALLOW_WEIGHT;
        weight += MAX(own_weight - round_weight, 0);
        round_weight = MAX(round_weight, own_weight);
    }
    dips->intermittent = several_partners && weight >= NAMING_WEIGHT && chance <= MOST_CHANCE;
}

static void mark_slow_sides(const struct link_analysis *analysis, size_t port)
{
    EACH_WAY (way) {
        AUTO(list_free) real_list scores = {0};
        EACH_READING (i, analysis, port) {
            const struct reading *reading = reading_at(analysis, *i);
            if (analysis_is_unexplained_dip(analysis, *i) &&
                (reading_end(reading, way) == port || purpose_is_duplex(reading->purpose)))
                *PUSH(&scores) = analysis->flows[*i].score;
        }
        if (scores.count) {
            analysis->ports[port].sides[way].health = HEALTH_BAD;
            analysis->ports[port].sides[way].typical = median(scores.at, scores.count);
        }
    }
}

static void count_open_dips(const struct link_analysis *analysis, size_t port, const struct background *background)
{
    struct dips *dips = &analysis->ports[port].dips;
    int64_t last_seen = 0, last_counted = 0;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = reading_at(analysis, *i);
        if (isnan(analysis->flows[*i].score))
            continue;
        dips->rounds_since += reading->round != last_seen;
        last_seen = reading->round;
        if (!analysis_is_unexplained_dip(analysis, *i) ||
            analysis_is_at_fault(analysis, reading_partner(reading, port)))
            continue;
        dips->open++;
        dips->rounds_since = 0;
        dips->any_deep |= analysis_is_deep(analysis, *i);
        /* Where routes are seen to collide, the other flow of a collision does not always show it. */
        if (is_among_others(analysis, reading) && background->collisions > 1 && reading->outcome == OUTCOME_MEASURED)
            continue;
        dips->open_deep += analysis_is_deep(analysis, *i);
        dips->open_rounds += reading->round != last_counted;
        last_counted = reading->round;
    }
}

bool port_is_unsettled(const struct port_view *port)
{
    return port->dips.not_collisions || port->dips.open_deep > 1 || port->dips.open_rounds > 2;
}

static void count_congested_flows(const struct link_analysis *analysis)
{
    EACH (reading, &analysis->links->readings) {
        size_t index = (size_t)(reading - analysis->links->readings.at);
        analysis_rail(analysis, (size_t)reading->from)->congested_flows += analysis_is_dip(analysis, index) &&
                                                                           analysis_is_deep(analysis, index) &&
                                                                           analysis_ends_are_good(analysis, reading);
    }
}

void analysis_dips(struct link_analysis *analysis)
{
    size_t count = analysis->links->ports.count;
    AUTO_FREE size_t *counted_for = xcalloc(count, sizeof *counted_for);
    AUTO_FREE struct background *backgrounds = xcalloc(analysis->rails.count, sizeof *backgrounds);
    for (size_t port = 0; port < count; port++)
        count_partners(analysis, port, counted_for);
    count_background(analysis, backgrounds);
    for (size_t port = 0; port < count; port++)
        if (analysis->ports[port].dips.partners > 1)
            weigh_dips(analysis, port, &backgrounds[analysis->links->ports.at[port].rail]);
    for (size_t port = 0; port < count; port++)
        if (analysis->ports[port].dips.intermittent)
            mark_slow_sides(analysis, port);
    for (size_t port = 0; port < count; port++)
        if (analysis->ports[port].dips.partners && analysis_health(analysis, port) != HEALTH_BAD)
            count_open_dips(analysis, port, &backgrounds[analysis->links->ports.at[port].rail]);
    count_congested_flows(analysis);
}
