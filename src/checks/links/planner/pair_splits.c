/* The splits of a rail without a topology. A pair sends in both directions at once, so it loads both directions of the
 * uplinks that it crosses, whichever half its ports are in. That doubles the load on an uplink when the hosts are not
 * in the order of their switches. */
#include <limits.h>

#include "checks/links/planner/pairing.h"

/* After a split without a low flow, the last round that had one is varied. The search ends if that has none either. */
enum { CLEAN_SPLITS = 2 };
enum { MOST_CANDIDATES = 16 };

/* It is probably healthy, and one more reading would show that. */
static bool is_nearly_cleared(const struct link_analysis *analysis, size_t port)
{
    return analysis_health(analysis, port) == HEALTH_DOUBTFUL &&
           port_level(&analysis->ports[port]) >= TOLERATED_SHARE - analysis->noise;
}

/* If no pair of the splits has reached the usual rate, one pair alone shows whether the NICs or the fabric are why. */
static void repeat_one_pair_alone(const struct planner *planner, size_t first_pair)
{
    const struct rail_view *rail = planner->rail;
    if (rail->rounds[PURPOSE_DUPLEX] > 1 || !(rail->duplex_gbs < SLOW_SHARE * rail->usual_gbs))
        return;
    for (struct pairing *pair = planner->round->at + first_pair; pair < planner->round->at + planner->round->count;
         pair++) {
        if (pair->purpose == PURPOSE_SPLIT && port_level(&planner->analysis->ports[pair->first]) >= SLOW_SHARE &&
            port_level(&planner->analysis->ports[pair->second]) >= SLOW_SHARE) {
            pair->again = PURPOSE_DUPLEX;
            return;
        }
    }
}

void pair_screening_split(const struct planner *planner)
{
    /* No two of these add up to the other two. So of any four ports, some split pairs none with another of the four. */
    static const size_t offsets[MOST_SCREENING_SPLITS] = {0, 1, 2, 4};
    const struct link_analysis *analysis = planner->analysis;
    size_t done = planner->rail->split_rounds.count, first_pair = planner->round->count;
    if (done >= rail_screening_splits(planner->rail) || rail_is_unsteady(analysis, planner->rail))
        return;
    AUTO(list_free) int_list line = {0};
    uint64_t state = (uint64_t)(planner->rail - analysis->rails.at);
    EACH_PORT (port, analysis, planner->rail)
        if (planner_can_screen(planner, *port))
            *PUSH(&line) = (int64_t)*port;
    planner_shuffle(line.at, line.count, &state);
    size_t half = line.count / 2, rest = line.count - half,
           offset = rest > MOST_SCREENING_SPLITS ? offsets[done] : done;
    bool has_duplex = false;
    for (size_t i = 0; i < half; i++) {
        size_t first = (size_t)line.at[i], second = (size_t)line.at[half + (i + offset) % rest];
        /* One pair at least is duplex, so that the round counts as a split. */
        bool one_way =
            (has_duplex || i + 1 < half) && (is_nearly_cleared(analysis, first) || is_nearly_cleared(analysis, second));
        has_duplex |= !one_way;
        planner_pair(planner, first, second, one_way ? PURPOSE_RECHECK : PURPOSE_SPLIT);
    }
    repeat_one_pair_alone(planner, first_pair);
}

static bool wants_testing_split(const struct rail_view *rail)
{
    const struct group_view *group = &rail->group;
    if (!group->low_rounds || group->everywhere)
        return false;
    size_t done = rail->split_rounds.count - rail_screening_splits(rail);
    if (group->low_rounds == 1)
        return !done;
    return rail->split_rounds.count < MOST_SPLITS && (group->likely || (!group->members && done < 2)) &&
           (!done || group->splits_since <= CLEAN_SPLITS);
}

/* The pairs of that round, each as two adjacent ports, that were slowed or were not. */
static void list_pairs(const struct planner *planner, int64_t round, bool slowed, int_list *ports)
{
    const struct link_analysis *analysis = planner->analysis;
    EACH_PORT (port, analysis, planner->rail) {
        size_t partner = *port;
        bool any = false;
        EACH_READING (i, analysis, *port) {
            const struct reading *reading = &analysis->links->readings.at[*i];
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

/* Repeats a round, with each fast pair swapping partners with a slow one. As many flows cross a thin uplink as before,
 * so it is full again, and the new pairs show which end of each slow pair is behind it. */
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
            planner_pair(planner, (size_t)own[0], (size_t)own[1], PURPOSE_SPLIT);
            continue;
        }
        planner_pair(planner, (size_t)own[0], (size_t)fewer->at[2 * i], PURPOSE_SPLIT);
        planner_pair(planner, (size_t)own[1], (size_t)fewer->at[2 * i + 1], PURPOSE_SPLIT);
    }
}

/* Brings to the front, from among the first few, the outsider with which the member has been slowed least often. */
static void choose_outsider(const struct link_analysis *analysis, size_t member, int64_t *outsiders, size_t count)
{
    int least = INT_MAX;
    for (size_t candidate = 0; candidate < MIN(count, MOST_CANDIDATES) && least; candidate++) {
        int64_t outsider = outsiders[candidate];
        int slowed = 0;
        EACH_READING (i, analysis, member)
            slowed += analysis->flows[*i].slowed &&
                      reading_partner(&analysis->links->readings.at[*i], member) == (size_t)outsider;
        if (slowed < least) {
            least = slowed;
            outsiders[candidate] = outsiders[0];
            outsiders[0] = outsider;
        }
    }
}

void pair_testing_split(const struct planner *planner)
{
    const struct link_analysis *analysis = planner->analysis;
    const struct rail_view *rail = planner->rail;
    if (!wants_testing_split(rail))
        return;
    uint64_t state = (uint64_t)(rail - analysis->rails.at) << 32 | rail->split_rounds.count;
    if (rail->group.low_rounds == 1 || rail->group.splits_since) {
        vary_round(planner, rail->group.last_low_round, &state);
        return;
    }
    AUTO(list_free) int_list line = {0};
    /* The members come first, and ports that are slow by themselves last, since a flow with one of them shows nothing.
     */
    size_t ends[3];
    for (size_t part = 0; part < COUNT_OF(ends); part++) {
        size_t start = line.count;
        EACH_PORT (port, analysis, rail) {
            size_t own = analysis->ports[*port].membership != OUTSIDE_GROUP ? 0
                         : analysis_health(analysis, *port) >= HEALTH_FAIR  ? 1
                                                                            : 2;
            if (own == part && planner_can_screen(planner, *port))
                *PUSH(&line) = (int64_t)*port;
        }
        if (line.count > start)
            planner_shuffle(line.at + start, line.count - start, &state);
        ends[part] = line.count;
    }
    size_t crossing = MIN(ends[0], line.count - ends[0]);
    for (size_t i = 0; i < crossing; i++) {
        int64_t *outsiders = line.at + ends[0] + i;
        choose_outsider(analysis, (size_t)line.at[i], outsiders, ends[1] > ends[0] + i ? ends[1] - ends[0] - i : 1);
        planner_pair(planner, (size_t)line.at[i], (size_t)*outsiders, PURPOSE_SPLIT);
    }
    const int64_t *waiting = NULL;
    EACH (port, &line) {
        if (planner->taken[*port])
            continue;
        if (waiting)
            planner_pair(planner, (size_t)*waiting, (size_t)*port, PURPOSE_SPLIT);
        waiting = waiting ? NULL : port;
    }
}
