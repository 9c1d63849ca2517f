/* The uplinks, from the rounds in which every pair crosses leaves. Only flows between good ports are judged, each as a
 * share of what healthy uplinks would have given it under the load that it met. */
#include <stdlib.h>

#include "base/stats.h"
#include "checks/links/analysis/analysis.h"

/* A leaf is judged by the rounds that loaded it at least this nearly as much as any did. */
#define FULL_LOAD 0.9
/* A full uplink slows nearly all of its flows, and colliding routes slow a few. */
#define LEAST_LOW_FLOWS 0.6
#define GROSS_SHARE 0.6
#define LEAST_LOW_RATE 0.01
/* That colliding routes make some healthy uplink look slow. */
#define MOST_CHANCE 1e-4

/* The flows through one side of an uplink at one time. */
struct load {
    int flows;
    double carried;
};

struct fabric_view {
    const struct link_analysis *analysis;
    struct load (*loads)[2][MOST_ACROSS_ROUNDS][2]; /* by leaf, way, round and turn */
    double flow, capacity; /* what the better leaves give one flow (as a share of the order, if there is one), and all
                              together */
    double low_rate;       /* of the flows between leaves that are not low, as routes collide */
    double spread;         /* of the flows of one leaf, which routing scatters */
};

/* By round. */
struct flows {
    double sum[MOST_ACROSS_ROUNDS];
    int count[MOST_ACROSS_ROUNDS], low[MOST_ACROSS_ROUNDS];
};

static const struct reading *reading_at(const struct link_analysis *analysis, int64_t index)
{
    return &analysis->links->readings.at[index];
}

static int across_index(const struct link_analysis *analysis, const struct reading *reading)
{
    const struct rail_view *rail = &analysis->rails.at[analysis->links->ports.at[reading->from].rail];
    int index = 0;
    while (index + 1 < MOST_ACROSS_ROUNDS && rail->across_rounds[index] != reading->round)
        index++;
    return index;
}

static void add_flow(const struct link_analysis *analysis, int64_t index, double value, struct flows *flows)
{
    int round = across_index(analysis, reading_at(analysis, index));
    flows->sum[round] += value;
    flows->count[round]++;
    flows->low[round] += value < analysis_slow_bar(analysis);
}

/* The best round's, so that what passes does not count. NaN of no flows. */
static double mean_of(const struct flows *flows)
{
    double best = NAN;
    for (int round = 0; round < MOST_ACROSS_ROUNDS; round++)
        best = flows->count[round] ? fmax(best, flows->sum[round] / flows->count[round]) : best;
    return best;
}

static int total_of(const int counts[MOST_ACROSS_ROUNDS])
{
    int total = 0;
    for (int round = 0; round < MOST_ACROSS_ROUNDS; round++)
        total += counts[round];
    return total;
}

static struct leaf_view *leaf_at(const struct link_analysis *analysis, const struct reading *reading, enum way way)
{
    return analysis_leaf(analysis, reading_end(reading, way));
}

static struct load *load_of(const struct fabric_view *view, const struct reading *reading, enum way way)
{
    return &view->loads[view->analysis->ports[reading_end(reading, way)].leaf][way]
                       [across_index(view->analysis, reading)][reading->back];
}

/* Where no switch is known, any pair may cross. */
static bool crosses(const struct link_analysis *analysis, const struct reading *reading)
{
    const struct leaf_view *from = leaf_at(analysis, reading, SENDS);
    return reading->purpose == PURPOSE_ACROSS &&
           (from != leaf_at(analysis, reading, RECEIVES) || analysis->rails.at[from->rail].leaves == 1);
}

static void weigh_loads(const struct fabric_view *view)
{
    const struct link_analysis *analysis = view->analysis;
    EACH (reading, &analysis->links->readings) {
        double score = analysis->scores[reading - analysis->links->readings.at];
        if (!crosses(analysis, reading))
            continue;
        EACH_WAY (way) {
            struct load *load = load_of(view, reading, way);
            struct leaf_side *side = &leaf_at(analysis, reading, way)->sides[way];
            side->missed += isnan(score) && analysis_ends_are_good(analysis, reading);
            load->flows += !isnan(score) || reading_is_starved(analysis, reading);
            load->carried += isnan(score) ? 0 : score;
            side->load = MAX(side->load, load->flows);
            side->carried = fmax(side->carried, load->carried);
        }
    }
}

static void crossing_flows(const struct fabric_view *view, const struct leaf_view *leaf, enum way way, int_list *flows)
{
    const struct link_analysis *analysis = view->analysis;
    EACH_PORT (port, analysis, leaf) {
        EACH_READING (i, analysis, *port) {
            const struct reading *reading = &analysis->links->readings.at[*i];
            if (reading_end(reading, way) == *port && crosses(analysis, reading) && !isnan(analysis->scores[*i]) &&
                analysis_ends_are_good(analysis, reading) &&
                load_of(view, reading, way)->flows >= FULL_LOAD * leaf->sides[way].load)
                *PUSH(flows) = (int64_t)*i;
        }
    }
}

/* What the order promises a flow, under the load that it met. */
static double ordered_for(const struct fabric_view *view, int64_t index)
{
    const struct reading *reading = reading_at(view->analysis, index);
    double due = 1;
    EACH_WAY (way)
        due = fmin(due, (double)leaf_at(view->analysis, reading, way)->count * view->analysis->ordered_share /
                            load_of(view, reading, way)->flows);
    return due;
}

static void find_norm(struct fabric_view *view)
{
    const struct link_analysis *analysis = view->analysis;
    AUTO(list_free) real_list means = {0}, totals = {0}, spreads = {0};
    EACH (leaf, &analysis->leaves) {
        EACH_WAY (way) {
            AUTO(list_free) int_list crossing = {0};
            struct flows flows = {0}, against_order = {0};
            double squares = 0, carried = 0;
            crossing_flows(view, leaf, way, &crossing);
            EACH (i, &crossing) {
                add_flow(analysis, *i, analysis->scores[*i], &flows);
                add_flow(analysis, *i, analysis->scores[*i] / ordered_for(view, *i), &against_order);
            }
            double mean = leaf->sides[way].share = mean_of(&flows);
            for (int round = 0; round < MOST_ACROSS_ROUNDS; round++)
                leaf->sides[way].full_rounds += flows.count[round] > 0;
            if (!(mean > 0) || !leaf->name)
                continue;
            EACH (i, &crossing) {
                squares += pow(analysis->scores[*i] / mean - 1, 2);
                carried = fmax(carried, load_of(view, reading_at(analysis, *i), way)->carried);
            }
            *PUSH(&means) = view->analysis->has_ratio ? mean_of(&against_order) : mean;
            *PUSH(&totals) = carried;
            if (crossing.count > 1)
                *PUSH(&spreads) = sqrt(squares / (double)(crossing.count - 1));
        }
    }
    view->flow = fmin(percentile(means.at, means.count, 90), 1);
    view->capacity = percentile(totals.at, totals.count, 90);
    view->spread = fmax(percentile(spreads.at, spreads.count, 25), analysis->noise);
}

static double due_to(const struct fabric_view *view, int64_t index)
{
    const struct reading *reading = reading_at(view->analysis, index);
    if (view->analysis->has_ratio)
        return view->flow * ordered_for(view, index);
    return fmin(view->flow,
                view->capacity / MAX(load_of(view, reading, SENDS)->flows, load_of(view, reading, RECEIVES)->flows));
}

static double merit_of(const struct fabric_view *view, int64_t index)
{
    return view->analysis->scores[index] / due_to(view, index);
}

static bool is_low(const struct fabric_view *view, const struct leaf_view *leaf, const struct flows *merits)
{
    int count = total_of(merits->count);
    /* However unevenly the flows share an uplink, their sum is its rate. */
    double bar = fmax(fmin(analysis_slow_bar(view->analysis), 1 - 5 * view->spread / sqrt(count)), GROSS_SHARE);
    return mean_of(merits) < (view->analysis->rails.at[leaf->rail].cpu_bound ? FAILING_SHARE : bar) &&
           total_of(merits->low) >= LEAST_LOW_FLOWS * count;
}

/* By Chernoff's bound on the chance that colliding routes make so many of the flows low. */
static bool is_beyond_chance(const struct fabric_view *view, int low, int count)
{
    double share = low / fmax(count, 1), rate = view->low_rate;
    double divergence = share * log(share / rate) + (share < 1 ? (1 - share) * log((1 - share) / (1 - rate)) : 0);
    return share >= LEAST_LOW_FLOWS && share > rate &&
           count * divergence >= log(2 * (double)view->analysis->leaves.count / MOST_CHANCE);
}

/* How a leaf does with leaves other than `suspect`, under any load. */
static double shown_by_others(const struct fabric_view *view, const struct leaf_view *leaf, enum way way,
                              const struct leaf_view *suspect)
{
    const struct link_analysis *analysis = view->analysis;
    AUTO(list_free) real_list merits = {0};
    EACH_PORT (port, analysis, leaf) {
        EACH_READING (i, analysis, *port) {
            const struct reading *reading = &analysis->links->readings.at[*i];
            if (reading_end(reading, way) == *port && crosses(analysis, reading) && !isnan(analysis->scores[*i]) &&
                analysis_ends_are_good(analysis, reading) && leaf_at(analysis, reading, opposite(way)) != suspect)
                *PUSH(&merits) = merit_of(view, (int64_t)*i);
        }
    }
    return percentile(merits.at, merits.count, 75);
}

/* Slow even towards leaves that a third leaf shows to be healthy, and that are not slower under their own load. */
static bool is_slow_by_itself(const struct fabric_view *view, const struct leaf_view *leaf, enum way way)
{
    const struct link_analysis *analysis = view->analysis;
    const struct rail_view *rail = &analysis->rails.at[leaf->rail];
    AUTO_FREE double *shown = xcalloc(rail->leaves, sizeof *shown); /* plus 1, once it is known */
    AUTO(list_free) int_list crossing = {0};
    struct flows merits = {0};
    int count = 0;
    crossing_flows(view, leaf, way, &crossing);
    EACH (i, &crossing) {
        const struct leaf_view *far = leaf_at(analysis, reading_at(analysis, *i), opposite(way));
        double *known = &shown[(size_t)(far - analysis->leaves.at) - rail->first_leaf];
        if (*known == 0)
            *known = 1 + shown_by_others(view, far, opposite(way), leaf);
        const struct leaf_side *beyond = &far->sides[opposite(way)];
        if (*known - 1 >= SLOW_SHARE && (beyond->uplink == UPLINK_FINE || !(beyond->share < leaf->sides[way].share))) {
            add_flow(analysis, *i, merit_of(view, *i), &merits);
            count++;
        }
    }
    return count > 1 && is_low(view, leaf, &merits);
}

/* Marks a side low, going by its flows to leaves that are not known to be slow. */
static void screen_leaf(const struct fabric_view *view, struct leaf_view *leaf, enum way way)
{
    const struct link_analysis *analysis = view->analysis;
    AUTO(list_free) int_list crossing = {0};
    struct flows merits = {0}, dues = {0};
    crossing_flows(view, leaf, way, &crossing);
    EACH (i, &crossing) {
        add_flow(analysis, *i, due_to(view, *i), &dues);
        if (leaf_at(analysis, reading_at(analysis, *i), opposite(way))->sides[opposite(way)].uplink != UPLINK_SLOW)
            add_flow(analysis, *i, merit_of(view, *i), &merits);
    }
    struct leaf_side *side = &leaf->sides[way];
    side->usual = mean_of(&dues);
    side->uplink = is_low(view, leaf, &merits) ? UPLINK_LOW : UPLINK_FINE;
    side->confirmed =
        side->full_rounds > 1 && (analysis->rails.at[leaf->rail].rounds[PURPOSE_ACROSS] >= MOST_ACROSS_ROUNDS ||
                                  is_beyond_chance(view, total_of(merits.low), total_of(merits.count)));
}

/* A good round does not erase one in which nearly all of a leaf's flows to healthy leaves were slow. */
static void find_worst_round(const struct fabric_view *view, struct leaf_view *leaf, enum way way)
{
    const struct link_analysis *analysis = view->analysis;
    AUTO(list_free) int_list crossing = {0};
    struct flows merits = {0};
    crossing_flows(view, leaf, way, &crossing);
    EACH (i, &crossing)
        if (leaf_at(analysis, reading_at(analysis, *i), opposite(way))->sides[opposite(way)].uplink == UPLINK_FINE)
            add_flow(analysis, *i, merit_of(view, *i), &merits);
    for (int round = 0; round < MOST_ACROSS_ROUNDS; round++) {
        double mean = merits.sum[round] / merits.count[round];
        if (mean < GROSS_SHARE && is_beyond_chance(view, merits.low[round], merits.count[round]))
            leaf->sides[way].worst_share = fmin(leaf->sides[way].worst_share, mean);
    }
}

static double low_rate(const struct fabric_view *view)
{
    const struct link_analysis *analysis = view->analysis;
    double flows = 0, lows = 0;
    EACH (reading, &analysis->links->readings) {
        int64_t index = reading - analysis->links->readings.at;
        bool counts =
            crosses(analysis, reading) && !isnan(analysis->scores[index]) && analysis_ends_are_good(analysis, reading);
        EACH_WAY (way)
            counts = counts && leaf_at(analysis, reading, way)->sides[way].uplink == UPLINK_FINE;
        flows += counts;
        lows += counts && merit_of(view, index) < analysis_slow_bar(analysis);
    }
    return fmax(lows / fmax(flows, 1), LEAST_LOW_RATE);
}

static bool has_uplink(const struct link_analysis *analysis, const struct leaf_view *leaf)
{
    return leaf->name && analysis->rails.at[leaf->rail].leaves > 1;
}

static bool is_surely_low(const struct leaf_side *side)
{
    return (side->uplink == UPLINK_LOW || side->uplink == UPLINK_SUSPECT) && side->confirmed;
}

static void find_slow_uplinks(struct fabric_view *view)
{
    const struct link_analysis *analysis = view->analysis;
    /* The first pass finds the leaves whose flows must not count as collisions. */
    for (int pass = 0; pass < 2; pass++) {
        view->low_rate = pass ? low_rate(view) : LEAST_LOW_RATE;
        EACH (leaf, &analysis->leaves)
            EACH_WAY (way)
                if (has_uplink(analysis, leaf))
                    screen_leaf(view, leaf, way);
    }
    EACH (leaf, &analysis->leaves)
        EACH_WAY (way)
            if (is_surely_low(&leaf->sides[way]) && is_slow_by_itself(view, leaf, way))
                leaf->sides[way].uplink = UPLINK_SLOW;
    EACH (leaf, &analysis->leaves)
        EACH_WAY (way)
            if (leaf->sides[way].uplink == UPLINK_LOW)
                screen_leaf(view, leaf, way);
    /* Low leaves that send to each other can't be told apart. */
    EACH (reading, &analysis->links->readings) {
        struct leaf_side *up = &leaf_at(analysis, reading, SENDS)->sides[SENDS],
                         *down = &leaf_at(analysis, reading, RECEIVES)->sides[RECEIVES];
        if (crosses(analysis, reading) && analysis_ends_are_good(analysis, reading) && is_surely_low(up) &&
            is_surely_low(down))
            up->uplink = down->uplink = UPLINK_SUSPECT;
    }
    EACH (leaf, &analysis->leaves) {
        EACH_WAY (way) {
            struct leaf_side *side = &leaf->sides[way];
            side->worst_share = NAN;
            if (is_surely_low(side) && analysis->rails.at[leaf->rail].rounds[PURPOSE_ACROSS] >= MOST_ACROSS_ROUNDS)
                side->uplink = UPLINK_SUSPECT;
            if (has_uplink(analysis, leaf) && side->uplink == UPLINK_FINE && !analysis->rails.at[leaf->rail].cpu_bound)
                find_worst_round(view, leaf, way);
        }
    }
}

/* It runs between good ports in a round across leaves, and is far under what was ordered. */
static bool is_low_flow(const struct link_analysis *analysis, size_t reading)
{
    const struct reading *read = &analysis->links->readings.at[reading];
    bool cpu_bound = analysis->rails.at[analysis->links->ports.at[read->from].rail].cpu_bound;
    return crosses(analysis, read) && analysis_is_open_path(analysis, reading) &&
           analysis->scores[reading] <
               (cpu_bound ? FAILING_SHARE : fmin(LOW_FLOW, 1 - 4 * analysis->noise)) * analysis->ordered_share;
}

void analysis_fabric(struct link_analysis *analysis)
{
    struct fabric_view view = {.analysis = analysis, .loads = xcalloc(analysis->leaves.count, sizeof *view.loads)};
    weigh_loads(&view);
    find_norm(&view);
    find_slow_uplinks(&view);
    free(view.loads);
    AUTO_FREE struct flows *flows = xcalloc(analysis->rails.count, sizeof *flows);
    EACH (reading, &analysis->links->readings) {
        size_t index = (size_t)(reading - analysis->links->readings.at);
        const struct leaf_view *from = leaf_at(analysis, reading, SENDS);
        bool in_group = analysis->ports[reading->from].membership == IN_GROUP ||
                        analysis->ports[reading->to].membership == IN_GROUP;
        if (crosses(analysis, reading) && analysis_is_open_path(analysis, index) && !in_group)
            add_flow(analysis, (int64_t)index, analysis->scores[index], &flows[from->rail]);
        analysis->rails.at[from->rail].unplaced_low_flows += !from->name && is_low_flow(analysis, index);
    }
    EACH (rail, &analysis->rails) {
        rail->across = mean_of(&flows[rail - analysis->rails.at]);
        /* The halves of a shuffled host list put half the load on the uplinks that a split does. A collision in either
         * direction slows a duplex pair, so only a large shortfall of the splits counts. */
        if (!rail->group.members && rail->group.split_score < FAIL_SHARE * analysis->ordered_share)
            rail->across = fmin(rail->across, rail->group.split_score);
    }
}

bool leaf_is_underloaded(const struct link_analysis *analysis, const struct leaf_view *leaf)
{
    size_t most = MIN(leaf->count, analysis->rails.at[leaf->rail].count - leaf->count);
    return leaf->name && leaf->sides[SENDS].load < FULL_LOAD * (double)most;
}

bool leaf_was_missed(const struct leaf_view *leaf)
{
    return leaf->sides[SENDS].missed && isnan(leaf->sides[SENDS].share);
}
