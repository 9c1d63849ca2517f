#include "checks/links/planner/planner.h"

#include <stdlib.h>

#include "checks/links/planner/pairing.h"

/* So few ports could all have met a faulty partner in both screening rounds. */
enum { FEW_PORTS = 4 };
enum { QUIET_ROUNDS = 5, LONGER_ROUNDS = 2 };
/* A fault that comes and goes can miss two rounds. */
enum { LEAST_ROUNDS = 3 };
/* Without the turns of all pairs. */
enum { MOST_ROUNDS = 80 };

void planner_pair(const struct planner *planner, size_t first, size_t second, enum purpose purpose)
{
    const struct link_analysis *analysis = planner->analysis;
    bool asks_host = purpose == PURPOSE_QUIET
                         ? rail_is_low(planner->rail) && !planner->rail->rounds[PURPOSE_QUIET]
                         : (purpose == PURPOSE_WITNESS || purpose == PURPOSE_MUTUAL) &&
                               analysis->ports[first].rounds[PURPOSE_HOST] < 2 &&
                               !(purpose == PURPOSE_MUTUAL && analysis_health(analysis, first) == HEALTH_BAD);
    /* Host memory has no plugin to drive a group. */
    asks_host = asks_host && planner->from_gpus && !analysis->links->ports.at[first].group.count;
    *PUSH(planner->round) =
        (struct pairing){first, second, purpose, analysis->longer_rounds > 0, asks_host ? PURPOSE_HOST : UNKNOWN};
    planner->taken[first] = planner->taken[second] = true;
}

bool planner_can_screen(const struct planner *planner, size_t port)
{
    const struct port_view *view = &planner->analysis->ports[port];
    return !planner->taken[port] &&
           !(port_level(view) == 0 && view->rounds[PURPOSE_NEAR] && view->rounds[PURPOSE_ACROSS]);
}

int planner_meetings(const struct planner *planner, size_t port, size_t other)
{
    int meetings = 0;
    EACH_READING (i, planner->analysis, port) {
        const struct reading *reading = &planner->analysis->links->readings.at[*i];
        meetings += reading_end(reading, RECEIVES) == other && reading->purpose != PURPOSE_HOST &&
                    !purpose_is_duplex(reading->purpose);
    }
    return meetings;
}

/* A leaf that lay in both halves has met only part of its load. */
static bool wants_another_crossing(const struct planner *planner)
{
    const struct link_analysis *analysis = planner->analysis;
    const struct rail_view *rail = planner->rail;
    int done = rail->rounds[PURPOSE_ACROSS];
    if (!done || done >= MOST_ACROSS_ROUNDS || rail->rounds[PURPOSE_QUIET])
        return false;
    for (const struct leaf_view *leaf = analysis->leaves.at + rail->first_leaf;
         leaf < analysis->leaves.at + rail->first_leaf + rail->leaves; leaf++) {
        EACH_WAY (way)
            if (leaf->sides[way].uplink == UPLINK_LOW)
                return true;
        if (done == 1 && (leaf_was_missed(leaf) || leaf_is_underloaded(analysis, leaf)))
            return true;
    }
    return done == 1 && (rail->unplaced_low_flows > 1 ||
                         rail->across < (rail->cpu_bound ? FAILING_SHARE : SLOW_SHARE * analysis->ordered_share));
}

struct flow {
    double score;
    const struct reading *reading;
};

static int slowest_first(const void *left, const void *right)
{
    const struct flow *a = left, *b = right;
    return a->score != b->score ? (a->score > b->score) - (a->score < b->score)
                                : (a->reading > b->reading) - (a->reading < b->reading);
}

/* The slowest flows between good ports, one for each leaf, so that none of them competes with another. Their
 * routes can still collide, so those that are slow again then run one at a time. */
static void pair_low_flows(const struct planner *planner)
{
    const struct link_analysis *analysis = planner->analysis;
    bool again = planner->rail->rounds[PURPOSE_QUIET] > rail_is_low(planner->rail);
    double bar = again || planner->rail->across < SLOW_SHARE ? analysis_slow_bar(analysis)
                                                             : fmin(LOW_FLOW, 1 - 4 * analysis->noise);
    AUTO(list_free) LIST(struct flow) flows = {0};
    EACH_PORT (port, analysis, planner->rail) {
        EACH_READING (i, analysis, *port) {
            const struct reading *reading = &analysis->links->readings.at[*i];
            /* The flows through an uplink that is full as ordered scatter widely around their share. */
            bool shares = !again && !analysis_is_local(analysis, reading) && analysis->ordered_share < 1;
            double due = shares ? analysis->ordered_share / 2 : 1, best;
            if (reading_end(reading, SENDS) == *port && (reading->purpose == PURPOSE_QUIET) == again &&
                analysis->scores[*i] < (planner->rail->cpu_bound ? FAILING_SHARE : fmax(bar * due, FAILING_SHARE)) &&
                analysis_is_open_path(analysis, *i) && analysis_quiet_repeats(analysis, reading, &best) < 2)
                *PUSH(&flows) = (struct flow){analysis->scores[*i], reading};
        }
    }
    if (!flows.count)
        return;
    qsort(flows.at, flows.count, sizeof *flows.at, slowest_first);
    AUTO_FREE bool *loaded = xcalloc(analysis->leaves.count, sizeof *loaded);
    EACH (flow, &flows) {
        size_t from = reading_end(flow->reading, SENDS), to = reading_end(flow->reading, RECEIVES);
        bool *near = &loaded[analysis->ports[from].leaf], *far = &loaded[analysis->ports[to].leaf];
        if (!*near && !*far && !planner->taken[from] && !planner->taken[to]) {
            planner_pair(planner, from, to, PURPOSE_QUIET);
            *near = *far = true;
            if (again)
                return;
        }
    }
}

/* Neighbours, and on each rail other ones, so that the rails do not compete within a node either. */
static void pair_typical(const struct planner *planner)
{
    const struct link_analysis *analysis = planner->analysis;
    AUTO(list_free) int_list good = {0};
    EACH_PORT (port, analysis, planner->rail)
        if (!planner->taken[*port] && analysis_health(analysis, *port) >= HEALTH_FAIR)
            *PUSH(&good) = (int64_t)*port;
    if (good.count < 2)
        return;
    size_t seat = 2 * ((size_t)(planner->rail - analysis->rails.at) % (good.count / 2));
    planner_pair(planner, (size_t)good.at[seat], (size_t)good.at[seat + 1], PURPOSE_QUIET);
}

static void plan_first_rounds(const struct planner *planner)
{
    if (!planner->rail->rounds[PURPOSE_NEAR])
        pair_near(planner, PURPOSE_NEAR);
    else if (!planner->rail->rounds[PURPOSE_ACROSS])
        pair_across(planner);
}

/* Longer readings scatter less, unless the CPU sets the pace or is busy. */
static void plan_longer_rounds(const struct planner *planner)
{
    const struct link_analysis *analysis = planner->analysis;
    size_t before = planner->round->count;
    /* Of three ports, one that is slow is in two of the three pairs. That looks like noise until all have met. */
    bool is_trio = planner->rail->count == 3;
    bool due = analysis->longer_rounds
                   ? analysis->longer_rounds < LONGER_ROUNDS + is_trio
                   : analysis_is_noisy(analysis) &&
                         (!is_trio || planner->rail->rounds[PURPOSE_WITNESS] || !(analysis->scatter > MOST_SCATTER));
    if (!due || planner->rail->cpu_bound || planner->rail->starved)
        return;
    pair_near(planner, PURPOSE_REPEAT);
    for (size_t i = before; i < planner->round->count; i++)
        planner->round->at[i].longer = true;
}

static void plan_all_pairs(const struct planner *planner)
{
    const struct rail_view *rail = planner->rail;
    size_t before = planner->round->count, turns = MIN(round_robin_turns(rail->count), MOST_LINK_TURNS);
    if (rail->rounds[PURPOSE_WITNESS] || rail->rounds[PURPOSE_MUTUAL] || rail->rounds[PURPOSE_QUIET] ||
        !(planner->all_pairs || rail->count <= FEW_PORTS))
        return;
    /* A turn whose pairs have all met leaves no trace, so it is passed over again each time. */
    for (size_t turn = (size_t)rail->rounds[PURPOSE_EVERY]; turn < turns && planner->round->count == before; turn++)
        pair_in_turn(planner, turn);
}

/* One port of an odd number sits each round out. */
static void plan_last_screening(const struct planner *planner)
{
    bool due = false;
    EACH_PORT (port, planner->analysis, planner->rail)
        due |= planner_can_screen(planner, *port) && port_rounds(&planner->analysis->ports[*port]) < LEAST_ROUNDS;
    if (due && links_rounds(planner->analysis->links) <= LEAST_ROUNDS)
        pair_near(planner, PURPOSE_REPEAT);
}

static void plan_another_crossing(const struct planner *planner)
{
    if (wants_another_crossing(planner))
        pair_across(planner);
}

static void plan_fabric(const struct planner *planner)
{
    const int *done = planner->rail->rounds;
    bool low = rail_is_low(planner->rail);
    if (low && !done[PURPOSE_QUIET])
        pair_typical(planner);
    else if (done[PURPOSE_QUIET] < QUIET_ROUNDS + low && !rail_has_slow_path(planner->analysis, planner->rail))
        pair_low_flows(planner);
}

void rounds_plan(const struct facts *facts, const struct catalog *catalog, pairing_list *round)
{
    AUTO_ANALYSIS analysis;
    analysis_make(&analysis, facts, catalog);
    AUTO_FREE bool *taken = xcalloc(facts->links.ports.count, sizeof *taken);
    EACH (port, &facts->links.ports)
        taken[port - facts->links.ports.at] = port->absent;
    struct planner planner = {
        &analysis, NULL, round, taken, facts_backend(facts) == BACKEND_NCCL, facts->request.plan.links.all_pairs};
    /* The first stage that has work on any rail makes the round, so that a quiet round is quiet on all rails. */
    static void (*const stages[])(const struct planner *) = {plan_first_rounds,     plan_longer_rounds,  plan_all_pairs,
                                                             pair_screening_split,  plan_last_screening, pair_suspects,
                                                             plan_another_crossing, pair_testing_split,  plan_fabric};
    int64_t rounds = links_rounds(analysis.links);
    EACH (rail, &analysis.rails)
        rounds = MIN(rounds, links_rounds(analysis.links) - rail->rounds[PURPOSE_EVERY]);
    for (size_t stage = 0; stage < COUNT_OF(stages) && !round->count && rounds < MOST_ROUNDS; stage++) {
        EACH (rail, &analysis.rails) {
            planner.rail = rail;
            stages[stage](&planner);
        }
    }
}
