/* Plans the duplex rounds of a rail without a topology. A duplex pair loads both directions of the uplinks that it
 * crosses, whichever half its ports are in. That doubles the load on an uplink when the hosts are not listed in the
 * order of their switches. */
#include <limits.h>

#include "checks/links/analysis/port_health.h"
#include "checks/links/analysis/uplink_group.h"
#include "checks/links/analysis/variation.h"
#include "checks/links/planner/pairing.h"

/* After a duplex round without a low flow, the last round that had one is repeated with other partners. The search ends
 * if that has no low flow either. */
enum { CLEAN_ROUNDS = 2 };
enum { MAX_CANDIDATES = 16 };

/* Whether the port is probably healthy, and one more reading would show that. */
static bool is_nearly_cleared(const struct link_analysis *analysis, size_t port)
{
    return analysis_health(analysis, port) == HEALTH_SUSPECT &&
           port_score(&analysis->ports[port]) >= TOLERATED_SHARE - analysis->noise;
}

/* If no duplex pair has reached the usual rate, one pair that runs alone shows whether the NICs or the fabric are the
 * cause. */
static void repeat_one_pair_alone(const struct planner *planner, size_t first_pair)
{
    const struct rail_state *rail = planner->rail;
    if (rail->rounds[PURPOSE_DUPLEX_ALONE] > 1 || !(rail->duplex_gbs < SLOW_SHARE * rail->usual_gbs))
        return;
    for (struct pairing *pair = planner->round->at + first_pair; pair < planner->round->at + planner->round->count;
         pair++) {
        if (pair->purpose == PURPOSE_DUPLEX_LOAD && port_score(&planner->analysis->ports[pair->first]) >= SLOW_SHARE &&
            port_score(&planner->analysis->ports[pair->second]) >= SLOW_SHARE) {
            pair->again = PURPOSE_DUPLEX_ALONE;
            return;
        }
    }
}

void pair_duplex_screening(const struct planner *planner)
{
    /* No two of these add up to the same as the other two. So for any four ports, there is a round in which none of the
     * four is paired with another of them. */
    static const size_t offsets[MAX_SCREENING_DUPLEX_ROUNDS] = {0, 1, 2, 4};
    const struct link_analysis *analysis = planner->analysis;
    size_t done = planner->rail->duplex_rounds.count, first_pair = planner->round->count;
    if (done >= rail_screening_duplex_rounds(planner->rail) || rail_is_unsteady(analysis, planner->rail))
        return;
    AUTO(list_free) int_list list = {0};
    uint64_t state = (uint64_t)(planner->rail - analysis->rails.at);
    EACH_PORT (port, analysis, planner->rail)
        if (planner_can_screen(planner, *port))
            *PUSH(&list) = (int64_t)*port;
    planner_shuffle(list.at, list.count, &state);
    size_t half = list.count / 2, rest = list.count - half,
           offset = rest > MAX_SCREENING_DUPLEX_ROUNDS ? offsets[done] : done;
    bool has_duplex = false;
    for (size_t i = 0; i < half; i++) {
        size_t first = (size_t)list.at[i], second = (size_t)list.at[half + (i + offset) % rest];
        /* At least one pair is duplex, so that the round counts as a duplex round. */
        bool one_direction =
            (has_duplex || i + 1 < half) && (is_nearly_cleared(analysis, first) || is_nearly_cleared(analysis, second));
        has_duplex |= !one_direction;
        planner_pair(planner, first, second, one_direction ? PURPOSE_RECHECK : PURPOSE_DUPLEX_LOAD);
    }
    repeat_one_pair_alone(planner, first_pair);
}

static bool wants_search_round(const struct rail_state *rail)
{
    const struct uplink_group *group = &rail->group;
    if (!group->low_rounds || group->everywhere)
        return false;
    size_t done = rail->duplex_rounds.count - rail_screening_duplex_rounds(rail);
    if (group->low_rounds == 1)
        return !done;
    return rail->duplex_rounds.count < MAX_DUPLEX_ROUNDS && (group->likely || (!group->members && done < 2)) &&
           (!done || group->duplex_rounds_since <= CLEAN_ROUNDS);
}

/* Lists the pairs of that round that were slowed, or those that were not. Each pair is two adjacent items. */
static void list_pairs(const struct planner *planner, int64_t round, bool slowed, int_list *ports)
{
    const struct link_analysis *analysis = planner->analysis;
    EACH_PORT (port, analysis, planner->rail) {
        size_t partner = *port;
        bool any = false;
        EACH_READING (i, analysis, *port) {
            const struct reading *reading = analysis_reading(analysis, *i);
            partner = reading->round == round ? reading_partner(reading, *port) : partner;
            any |= reading->round == round && analysis->flows[*i].slowed;
        }
        if (partner > *port && any == slowed && planner_can_screen(planner, *port) &&
            planner_can_screen(planner, partner)) {
            *PUSH(ports) = (int64_t)*port;
            *PUSH(ports) = (int64_t)partner;
        }
    }
}

/* Repeats a round, but each fast pair swaps partners with a slow pair. As many flows cross the slow uplink as before,
 * so it is full again. The new pairs show which port of each slow pair is behind it. */
static void vary_round(const struct planner *planner, int64_t round, uint64_t *state)
{
    AUTO(list_free) int_list slow = {0}, fast = {0}, order = {0};
    list_pairs(planner, round, true, &slow);
    list_pairs(planner, round, false, &fast);
    for (size_t i = 0; i < MAX(slow.count, fast.count); i += 2)
        *PUSH(&order) = (int64_t)i;
    planner_shuffle(order.at, order.count, state);
    const int_list *more = slow.count > fast.count ? &slow : &fast, *fewer = more == &slow ? &fast : &slow;
    for (size_t i = 0; i < order.count; i++) {
        const int64_t *own = more->at + order.at[i];
        if (2 * i >= fewer->count) {
            planner_pair(planner, (size_t)own[0], (size_t)own[1], PURPOSE_DUPLEX_LOAD);
            continue;
        }
        planner_pair(planner, (size_t)own[0], (size_t)fewer->at[2 * i], PURPOSE_DUPLEX_LOAD);
        planner_pair(planner, (size_t)own[1], (size_t)fewer->at[2 * i + 1], PURPOSE_DUPLEX_LOAD);
    }
}

/* Among the first few outsiders, finds the one with which the member was slowed least often, and moves it to the
 * front. */
static void choose_outsider(const struct link_analysis *analysis, size_t member, int64_t *outsiders, size_t count)
{
    int least = INT_MAX;
    for (size_t candidate = 0; candidate < MIN(count, MAX_CANDIDATES) && least; candidate++) {
        int64_t outsider = outsiders[candidate];
        int slowed = 0;
        EACH_READING (i, analysis, member)
            slowed += analysis->flows[*i].slowed &&
                      reading_partner(analysis_reading(analysis, *i), member) == (size_t)outsider;
        if (slowed < least) {
            least = slowed;
            outsiders[candidate] = outsiders[0];
            outsiders[0] = outsider;
        }
    }
}

void pair_duplex_search(const struct planner *planner)
{
    const struct link_analysis *analysis = planner->analysis;
    const struct rail_state *rail = planner->rail;
    if (!wants_search_round(rail))
        return;
    uint64_t state = (uint64_t)(rail - analysis->rails.at) << 32 | rail->duplex_rounds.count;
    if (rail->group.low_rounds == 1 || rail->group.duplex_rounds_since) {
        vary_round(planner, rail->group.last_low_round, &state);
        return;
    }
    AUTO(list_free) int_list list = {0};
    /* The members come first. Ports that are slow by themselves come last, because a flow with one of them shows
     * nothing. */
    size_t ends[3];
    for (size_t part = 0; part < COUNT_OF(ends); part++) {
        size_t start = list.count;
        EACH_PORT (port, analysis, rail) {
            size_t own = analysis->ports[*port].membership != OUTSIDE_GROUP ? 0
                         : analysis_health(analysis, *port) >= HEALTH_FAIR  ? 1
                                                                            : 2;
            if (own == part && planner_can_screen(planner, *port))
                *PUSH(&list) = (int64_t)*port;
        }
        if (list.count > start)
            planner_shuffle(list.at + start, list.count - start, &state);
        ends[part] = list.count;
    }
    size_t crossing = MIN(ends[0], list.count - ends[0]);
    for (size_t i = 0; i < crossing; i++) {
        int64_t *outsiders = list.at + ends[0] + i;
        choose_outsider(analysis, (size_t)list.at[i], outsiders, ends[1] > ends[0] + i ? ends[1] - ends[0] - i : 1);
        planner_pair(planner, (size_t)list.at[i], (size_t)*outsiders, PURPOSE_DUPLEX_LOAD);
    }
    const int64_t *waiting = NULL;
    EACH (port, &list) {
        if (planner->taken[*port])
            continue;
        if (waiting)
            planner_pair(planner, (size_t)*waiting, (size_t)*port, PURPOSE_DUPLEX_LOAD);
        waiting = waiting ? NULL : port;
    }
}
