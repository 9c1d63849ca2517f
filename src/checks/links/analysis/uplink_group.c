/* The ports behind a thin uplink, where no topology names it. In a split that fills the uplink, a flow is low if one of
 * its ends is behind the uplink and the other is not. So the group is the set of ports that fits the flows best. The
 * planner pairs its members with outsiders, until each is shown to be low more often than colliding routes explain. */
#include <stdlib.h>

#include "base/stats.h"
#include "checks/links/analysis/analysis.h"

/* Of what was ordered. */
#define LOW_SPLIT 0.88
/* What counts against a set of ports, where a low flow between two outsiders counts 1. */
#define MEMBER_COST 0.75
#define FAST_CROSSING_COST 0.75
/* How often a member's flow to an outsider is low, since flows do not share an uplink evenly; and the least that is
 * assumed for a flow between outsiders. */
#define MEMBER_LOW_RATE 0.85
#define LEAST_OUTSIDER_LOW_RATE 0.03
/* That a port of the rail is taken for a member by chance. */
#define MOST_CHANCE 1e-3
/* With more of the flows low, or more of the ports in the group, the whole fabric is slow. */
#define MOST_LOW_SHARE 0.75
#define MOST_GROUP_SHARE 0.6
enum { LEAST_TESTING_SPLITS = 3, LEAST_PARTNERS = 3, MOST_SWEEPS = 20 };

enum flow_sign { SIGN_NONE, SIGN_FAST, SIGN_LOW };

struct search {
    const struct link_analysis *analysis;
    struct rail_view *rail;
    enum flow_sign *signs; /* by reading */
    bool *low_rounds;      /* by round */
};

static const struct reading *reading_at(const struct search *search, size_t index)
{
    return &search->analysis->links->readings.at[index];
}

/* A fast flow in one direction says nothing, since only part of the uplink's load went that way. */
static enum flow_sign sign_of(const struct link_analysis *analysis, const struct reading *reading)
{
    const struct flow_view *flow = &analysis->flows[reading - analysis->links->readings.at];
    const struct port_view *from = &analysis->ports[reading->from], *to = &analysis->ports[reading->to];
    if (from->dips.intermittent || to->dips.intermittent || from->faulty || to->faulty || reading->lost > 0 ||
        analysis_is_local(analysis, reading))
        return SIGN_NONE;
    if (flow->score >= LOW_SPLIT * analysis->ordered_share)
        return reading->purpose == PURPOSE_SPLIT ? SIGN_FAST : SIGN_NONE;
    return flow->slowed && (reading->purpose == PURPOSE_SPLIT || reading->purpose == PURPOSE_ACROSS) ? SIGN_LOW
                                                                                                     : SIGN_NONE;
}

static int64_t last_screening_split(const struct rail_view *rail)
{
    return rail->split_rounds.at[rail_screening_splits(rail) - 1];
}

static void read_signs(const struct search *search)
{
    const struct link_analysis *analysis = search->analysis;
    struct group_view *group = &search->rail->group;
    AUTO(list_free) real_list scores = {0};
    double sum = 0, lows = 0;
    EACH_PORT (port, analysis, search->rail) {
        EACH_READING (i, analysis, *port) {
            const struct reading *reading = reading_at(search, *i);
            if (reading_end(reading, SENDS) != *port)
                continue;
            bool low = (search->signs[*i] = sign_of(analysis, reading)) == SIGN_LOW;
            group->low_rounds += low && !search->low_rounds[reading->round];
            group->last_low_round = MAX(group->last_low_round, low ? reading->round : 0);
            search->low_rounds[reading->round] |= low;
            /* A slow port sets the rate of all its flows, so they do not measure the fabric. */
            if (reading->purpose == PURPOSE_SPLIT && search->signs[*i] != SIGN_NONE &&
                reading->round <= last_screening_split(search->rail) && !analysis_has_bad_end(analysis, reading)) {
                sum += *PUSH(&scores) = analysis->flows[*i].score;
                lows += low;
            }
        }
    }
    group->low_share = lows / fmax((double)scores.count, 1);
    group->split_score = fmin(sum / (double)scores.count, median(scores.at, scores.count));
    EACH (round, &search->rail->split_rounds)
        group->splits_since += *round > group->last_low_round;
}

/* A round without a low flow did not fill the uplink, so its fast flows say nothing. */
static enum flow_sign sign_at(const struct search *search, size_t index)
{
    return search->low_rounds[reading_at(search, index)->round] ? search->signs[index] : SIGN_NONE;
}

/* What a port's flows with outsiders cost, if it is a member and if it is not. Two members may be under different
 * switches, so their flow costs nothing. A fast flow with a member costs an outsider as it would cost the member. */
static void costs_of(const struct search *search, const bool *inside, size_t port, double *in, double *out)
{
    *in = MEMBER_COST;
    *out = 0;
    EACH_READING (i, search->analysis, port) {
        enum flow_sign sign = sign_at(search, *i);
        bool with_member = inside[reading_partner(reading_at(search, *i), port)];
        *(with_member ? out : in) += sign == SIGN_FAST ? FAST_CROSSING_COST : 0;
        *out += sign == SIGN_LOW && !with_member;
    }
}

/* Moves ports in and out while that lowers the cost, which it returns. */
static double improve(const struct search *search, bool *inside)
{
    double total = 0;
    bool moved = true;
    for (int sweep = 0; moved && sweep < MOST_SWEEPS; sweep++) {
        moved = false;
        total = 0;
        EACH_PORT (port, search->analysis, search->rail) {
            double in, out;
            costs_of(search, inside, *port, &in, &out);
            moved |= inside[*port] != (in < out);
            inside[*port] = in < out;
            /* Each flow is met at both of its ends. */
            total += (inside[*port] ? in + MEMBER_COST : out) / 2;
        }
    }
    return total;
}

/* A first guess that suits small groups among colliding routes: the ports most of whose flows are low. */
static void guess_by_count(const struct search *search, bool *inside)
{
    EACH_PORT (port, search->analysis, search->rail) {
        int surplus = 0;
        EACH_READING (i, search->analysis, *port)
            surplus += (sign_at(search, *i) == SIGN_LOW) - (sign_at(search, *i) == SIGN_FAST);
        inside[*port] = surplus > 0;
    }
}

/* Gives each port a side, +1 or -1: a low flow joins the two sides, and a fast one stays on its side. */
static void spread_sides(const struct search *search, double *sides)
{
    EACH_PORT (start, search->analysis, search->rail) {
        AUTO(list_free) int_list queue = {0};
        if (sides[*start] != 0)
            continue;
        *PUSH(&queue) = (int64_t)*start;
        sides[*start] = 1;
        for (size_t next = 0; next < queue.count; next++) {
            size_t port = (size_t)queue.at[next];
            EACH_READING (i, search->analysis, port) {
                size_t partner = reading_partner(reading_at(search, *i), port);
                if (sides[partner] != 0 || sign_at(search, *i) == SIGN_NONE)
                    continue;
                sides[partner] = sign_at(search, *i) == SIGN_LOW ? -sides[port] : sides[port];
                *PUSH(&queue) = (int64_t)partner;
            }
        }
    }
}

/* A first guess that suits large groups, whose outsiders are low as often. One misleading flow puts many ports on the
 * wrong side, so each then takes the mean of what its flows say, many times over. The smaller side is the group. */
static void guess_by_sides(const struct search *search, bool *inside)
{
    AUTO_FREE double *sides = xcalloc(search->analysis->links->ports.count, sizeof *sides);
    size_t negative = 0;
    spread_sides(search, sides);
    for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
        EACH_PORT (port, search->analysis, search->rail) {
            double sum = 0, count = 0;
            EACH_READING (i, search->analysis, *port) {
                enum flow_sign sign = sign_at(search, *i);
                sum +=
                    ((sign == SIGN_FAST) - (sign == SIGN_LOW)) * sides[reading_partner(reading_at(search, *i), *port)];
                count += sign != SIGN_NONE;
            }
            sides[*port] = sum / fmax(count, 1);
        }
    }
    EACH_PORT (port, search->analysis, search->rail)
        negative += sides[*port] < 0;
    EACH_PORT (port, search->analysis, search->rail)
        inside[*port] = 2 * negative > search->rail->count ? sides[*port] > 0 : sides[*port] < 0;
}

static double outsider_low_rate(const struct search *search, const bool *inside)
{
    double flows = 0, lows = 0;
    EACH_PORT (port, search->analysis, search->rail) {
        EACH_READING (i, search->analysis, *port) {
            const struct reading *reading = reading_at(search, *i);
            bool counts = reading->purpose == PURPOSE_SPLIT && !inside[reading->from] && !inside[reading->to];
            flows += counts && sign_at(search, *i) != SIGN_NONE;
            lows += counts && sign_at(search, *i) == SIGN_LOW;
        }
    }
    return fmin(fmax(lows / fmax(flows, 1), LEAST_OUTSIDER_LOW_RATE), MEMBER_LOW_RATE);
}

/* By the ratio of the likelihoods of its flows with outsiders. The group was fitted to the screening splits, so the
 * port must also be low in later ones, which were planned to fill the uplink. */
static bool is_shown_inside(const struct search *search, const bool *inside, size_t port, double outsider_rate)
{
    int64_t screened = last_screening_split(search->rail);
    AUTO(list_free) choice_list low_with = {0};
    double evidence = 0, tested_sum = 0;
    int tested = 0, tested_lows = 0;
    EACH_READING (i, search->analysis, port) {
        const struct reading *reading = reading_at(search, *i);
        enum flow_sign sign = reading->round > screened ? search->signs[*i] : sign_at(search, *i);
        if (reading->purpose != PURPOSE_SPLIT || sign == SIGN_NONE || inside[reading_partner(reading, port)])
            continue;
        evidence +=
            log(sign == SIGN_LOW ? MEMBER_LOW_RATE / outsider_rate : (1 - MEMBER_LOW_RATE) / (1 - outsider_rate));
        if (sign == SIGN_LOW)
            choices_add(&low_with, (int)reading_partner(reading, port));
        if (reading->round > screened) {
            tested++;
            tested_lows += sign == SIGN_LOW;
            tested_sum += search->analysis->flows[*i].score;
        }
    }
    /* Flows that share a full uplink as ordered scatter around the ordered share. */
    double share = search->analysis->ordered_share;
    /* Flows with one partner may all be low because of that partner. */
    size_t least_partners = MIN(LEAST_PARTNERS, search->rail->count / 2);
    return low_with.count >= least_partners && (share == 1 || tested_sum < FAIL_SHARE * share * tested) &&
           tested_lows >= LEAST_TESTING_SPLITS && evidence >= log((double)search->rail->count / MOST_CHANCE);
}

static void measure_group(const struct search *search)
{
    const struct link_analysis *analysis = search->analysis;
    struct group_view *group = &search->rail->group;
    AUTO(list_free) real_list scores = {0};
    AUTO_FREE double *carried = xcalloc((size_t)links_rounds(analysis->links) + 1, sizeof *carried);
    EACH_PORT (port, analysis, search->rail) {
        EACH_READING (i, analysis, *port) {
            const struct reading *reading = reading_at(search, *i);
            if (analysis->ports[*port].membership != IN_GROUP || reading->purpose != PURPOSE_SPLIT ||
                search->signs[*i] != SIGN_LOW)
                continue;
            carried[reading->round] += *PUSH(&scores) = analysis->flows[*i].score;
            group->carried = fmax(group->carried, carried[reading->round]);
        }
    }
    group->score = median(scores.at, scores.count);
}

/* A member's slow readings may all be the uplink's. */
static void withdraw_charges(struct port_view *port)
{
    EACH_WAY (way)
        if (port->sides[way].health == HEALTH_BAD)
            port->sides[way].health = HEALTH_DOUBTFUL;
}

static void find_group(const struct search *search)
{
    const struct link_analysis *analysis = search->analysis;
    struct group_view *group = &search->rail->group;
    AUTO_FREE bool *by_count = xcalloc(analysis->links->ports.count, sizeof *by_count),
                   *by_sides = xcalloc(analysis->links->ports.count, sizeof *by_sides);
    guess_by_count(search, by_count);
    guess_by_sides(search, by_sides);
    const bool *inside = improve(search, by_count) <= improve(search, by_sides) ? by_count : by_sides;
    size_t size = 0;
    EACH_PORT (port, analysis, search->rail)
        size += inside[*port];
    group->everywhere =
        group->split_score < FAIL_SHARE * analysis->ordered_share &&
        (group->low_share > MOST_LOW_SHARE || (double)size > MOST_GROUP_SHARE * (double)search->rail->count);
    if (group->everywhere)
        return;
    double outsider_rate = outsider_low_rate(search, inside);
    EACH_PORT (port, analysis, search->rail) {
        if (!inside[*port])
            continue;
        bool shown = is_shown_inside(search, inside, *port, outsider_rate);
        analysis->ports[*port].membership = shown ? IN_GROUP : LIKELY_IN_GROUP;
        ++*(shown ? &group->members : &group->likely);
    }
    EACH_PORT (port, analysis, search->rail)
        if (analysis_is_in_group(analysis, *port))
            withdraw_charges(&analysis->ports[*port]);
    measure_group(search);
}

/* Four ports of which one is bad make one healthy pair at a time, and that congests nothing. */
static bool has_one_healthy_pair(const struct link_analysis *analysis, const struct rail_view *rail)
{
    size_t bad = 0;
    EACH_PORT (port, analysis, rail)
        bad += analysis_health(analysis, *port) == HEALTH_BAD;
    return rail->count == 4 && bad == 1;
}

void analysis_groups(struct link_analysis *analysis)
{
    AUTO_FREE enum flow_sign *signs = xcalloc(analysis->links->readings.count, sizeof *signs);
    EACH (rail, &analysis->rails) {
        AUTO_FREE bool *low_rounds = xcalloc((size_t)links_rounds(analysis->links) + 1, sizeof *low_rounds);
        struct search search = {analysis, rail, signs, low_rounds};
        rail->group.split_score = NAN;
        if (!rail_screening_splits(rail) || rail->split_rounds.count < rail_screening_splits(rail) ||
            rail_is_unsteady(analysis, rail) || has_one_healthy_pair(analysis, rail))
            continue;
        read_signs(&search);
        if (rail->group.low_rounds)
            find_group(&search);
    }
}
