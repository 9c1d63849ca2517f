/* What the other flows of a turn may have done to a reading. Routes that collide and uplinks that are full slow several
 * flows at once, and a faulty NIC slows only its own. */
#include <stdlib.h>

#include "checks/links/analysis/analysis.h"

/* Flows that share a link fill it, and no link between switches is slower than a NIC. */
#define FULL_LINK 0.75
/* TCP shares a link this unevenly. */
#define UNFAIRNESS 3

static bool is_flow(const struct reading *reading)
{
    return purpose_is_duplex(reading->purpose) ? reading->purpose == PURPOSE_SPLIT && reading->from < reading->to
                                               : reading->purpose != PURPOSE_HOST;
}

void analysis_open_flows(struct link_analysis *analysis)
{
    EACH (reading, &analysis->links->readings) {
        size_t i = (size_t)(reading - analysis->links->readings.at);
        analysis->flows[i].score = is_flow(reading) ? analysis->scores[i] : NAN;
        analysis->scores[i] = purpose_is_duplex(reading->purpose) ? NAN : analysis->scores[i];
    }
}

/* The score that its ends have shown that they can reach. */
static double reach_of(const struct link_analysis *analysis, const struct reading *reading)
{
    const struct side_view *from = analysis->ports[reading->from].sides, *to = analysis->ports[reading->to].sides;
    double reach = fmin(fmin(from[SENDS].best, to[RECEIVES].best), 1);
    return purpose_is_duplex(reading->purpose) ? fmin(reach, fmin(to[SENDS].best, from[RECEIVES].best)) : reach;
}

struct slow_flow {
    int64_t turn; /* one number for the round, the rail and the direction */
    double score;
    bool unexplained; /* by a fault of one of its ends */
    struct flow_view *view;
};

typedef LIST(struct slow_flow) slow_flow_list;

static int by_turn_and_score(const void *left, const void *right)
{
    const struct slow_flow *a = left, *b = right;
    return a->turn != b->turn ? (a->turn > b->turn) - (a->turn < b->turn)
                              : (a->score > b->score) - (a->score < b->score);
}

/* The flows of a turn that are no faster than a limit, which only rises. */
struct sharers {
    const struct slow_flow *next, *end;
    bool unexplained; /* the kind that is counted */
    int count;
    double sum;
};

static void admit(struct sharers *sharers, double limit)
{
    for (; sharers->next < sharers->end && sharers->next->score <= limit; sharers->next++) {
        bool counts = sharers->next->unexplained == sharers->unexplained;
        sharers->count += counts;
        sharers->sum += counts ? sharers->next->score : 0;
    }
}

/* The flow of a slow port keeps its rate on a full link only if the others get about as much, or more. */
static void compare_turn(const struct slow_flow *first, const struct slow_flow *end)
{
    struct sharers slowed = {first, end, true, 0, 0}, steady = {first, end, false, 0, 0};
    for (const struct slow_flow *flow = first; flow < end; flow++) {
        admit(&slowed, UNFAIRNESS * flow->score);
        admit(&steady, 1.5 * flow->score);
        flow->view->crowded = end - first > 1;
        flow->view->may_collide =
            flow->view->slowed && slowed.count + steady.count > 1 && slowed.sum + steady.sum >= FULL_LINK;
    }
}

static size_t island_of(const struct link_analysis *analysis, size_t port)
{
    while (analysis->ports[port].island != port)
        port = analysis->ports[port].island = analysis->ports[analysis->ports[port].island].island;
    return port;
}

static bool is_fast_both_ways(const struct link_analysis *analysis, const struct reading *reading)
{
    if (!(analysis->flows[reading - analysis->links->readings.at].score >= TOLERATED_SHARE))
        return false;
    EACH_READING (i, analysis, reading->from) {
        const struct reading *other = &analysis->links->readings.at[*i];
        if (other->from == reading->to && analysis->flows[*i].score >= TOLERATED_SHARE)
            return true;
    }
    return reading->purpose == PURPOSE_SPLIT;
}

void analysis_find_islands(struct link_analysis *analysis)
{
    AUTO_FREE size_t *first_on_leaf = xcalloc(analysis->leaves.count, sizeof *first_on_leaf); /* plus 1 */
    for (size_t i = 0; i < analysis->links->ports.count; i++) {
        size_t *first = &first_on_leaf[analysis->ports[i].leaf];
        *first = *first && analysis_leaf(analysis, i)->name ? *first : i + 1;
        analysis->ports[i].island = *first - 1;
    }
    EACH (reading, &analysis->links->readings) {
        size_t one = island_of(analysis, (size_t)reading->from), other = island_of(analysis, (size_t)reading->to);
        if (one != other && is_fast_both_ways(analysis, reading))
            analysis->ports[one].island = other;
    }
    for (size_t i = 0; i < analysis->links->ports.count; i++) {
        analysis->ports[i].island = island_of(analysis, i);
        analysis->ports[analysis->ports[i].island].island_ports++;
    }
}

static void list_slow_flows(struct link_analysis *analysis, slow_flow_list *slow)
{
    AUTO_FREE double(*counts)[2] = xcalloc(analysis->rails.count, sizeof *counts); /* by rail: flows, and slowed ones */
    double bar = fmax(TOLERATED_SHARE - 4 * analysis->noise, 0.6);
    EACH (reading, &analysis->links->readings) {
        struct flow_view *flow = &analysis->flows[reading - analysis->links->readings.at];
        int64_t rail = analysis->links->ports.at[reading->from].rail;
        flow->slowed = flow->score < bar * reach_of(analysis, reading);
        if (analysis_is_local(analysis, reading))
            continue;
        counts[rail][0] += !isnan(flow->score);
        counts[rail][1] += flow->slowed;
        /* A starved flow tells nothing of its ends, and still takes its part of a link. */
        double score = is_flow(reading) && reading_is_starved(analysis, reading)
                           ? reading->gbs / analysis->rails.at[rail].usual_gbs
                           : flow->score;
        bool explained = !flow->slowed && analysis_has_bad_end(analysis, reading);
        if (score > 0 && score < TOLERATED_SHARE)
            *PUSH(slow) = (struct slow_flow){
                2 * (reading->round * (int64_t)analysis->rails.count + rail) + reading->back, score, !explained, flow};
    }
    for (size_t rail = 0; rail < analysis->rails.count; rail++)
        analysis->rails.at[rail].slowed_share = counts[rail][1] / fmax(counts[rail][0], 1);
}

void analysis_compare_flows(struct link_analysis *analysis)
{
    AUTO(list_free) slow_flow_list slow = {0};
    list_slow_flows(analysis, &slow);
    if (slow.count)
        qsort(slow.at, slow.count, sizeof *slow.at, by_turn_and_score);
    for (size_t first = 0, end = 0; first < slow.count; first = end) {
        while (end < slow.count && slow.at[end].turn == slow.at[first].turn)
            end++;
        compare_turn(slow.at + first, slow.at + end);
    }
}
