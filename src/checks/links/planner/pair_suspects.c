/* The rounds in which ports that have not been cleared meet ports that have. */
#include <limits.h>

#include "checks/links/planner/pairing.h"

enum {
    MOST_TRIES = 3,           /* that bring no evidence */
    MOST_WITNESS_ROUNDS = 24, /* by when the lines for passing and failing have met */
    CLEAN_ROUNDS = 5,         /* after a deep dip, before the search for its cause is given up */
    MOST_DIP_ROUNDS = 12,
    SMALL_GROUP = 4, /* so few ports may be low together because each has a fault of its own */
    MOST_ISLANDS = 8,
    NEAR_SEATS = 64,
};

static bool wants_steady_reading(const struct link_analysis *analysis, size_t index)
{
    const struct port_view *port = &analysis->ports[index];
    int tries = port->rounds[PURPOSE_WITNESS];
    bool named = analysis_health(analysis, index) == HEALTH_BAD;
    EACH_WAY (way) {
        const struct side_view *side = &port->sides[way];
        if (side->health == HEALTH_BAD && side->witnesses < MOST_TRIES && tries < MOST_TRIES &&
            !port->dips.intermittent)
            return true;
        /* A port that is named in one direction is not tested further for the other. */
        if (side->health <= HEALTH_DOUBTFUL && !named &&
            tries < (analysis_is_noisy(analysis)
                         ? MOST_TRIES
                         : MIN(MOST_TRIES * (1 + side->needs_quiet) + side->asked, MOST_WITNESS_ROUNDS)))
            return true;
    }
    return false;
}

/* Its first tries are made beside the other suspects', since that is quicker and often enough. */
static bool needs_quiet(const struct port_view *port)
{
    return (port->sides[SENDS].needs_quiet || port->sides[RECEIVES].needs_quiet) &&
           port->rounds[PURPOSE_WITNESS] >= MOST_TRIES;
}

static bool is_in_small_group(const struct link_analysis *analysis, size_t port)
{
    const struct group_view *group = &analysis_rail(analysis, port)->group;
    return analysis->ports[port].membership == IN_GROUP && group->members <= SMALL_GROUP;
}

/* Both ends of a dip meet other partners, until one of them dips again or both have been fast for long enough. */
static bool wants_dip_traced(const struct link_analysis *analysis, size_t index)
{
    const struct port_view *port = &analysis->ports[index];
    int tries = port->rounds[PURPOSE_WITNESS];
    if (port->dips.open)
        return tries < MOST_DIP_ROUNDS && port->dips.rounds_since < (port->dips.any_deep ? CLEAN_ROUNDS : 1);
    return is_in_small_group(analysis, index) &&
           tries < (analysis_rail(analysis, index)->group.members > 1 ? 1 : MOST_TRIES);
}

static bool wants_witness(const struct link_analysis *analysis, size_t port)
{
    return analysis->ports[port].voids < MOST_TRIES &&
           (wants_steady_reading(analysis, port) || wants_dip_traced(analysis, port));
}

static bool is_proven(const struct leaf_view *leaf)
{
    return leaf->sides[SENDS].proven && leaf->sides[RECEIVES].proven;
}

static bool is_free_witness(const struct planner *planner, size_t port)
{
    const struct port_view *view = &planner->analysis->ports[port];
    return !planner->taken[port] && analysis_health(planner->analysis, port) == HEALTH_GOOD && !view->dips.open &&
           view->membership != IN_GROUP;
}

/* A witness is best on a path that is known to be good, and then the less often it has met the suspect. 0 is ideal. */
static int cost_of_witness(const struct planner *planner, size_t suspect, size_t witness, bool same_leaf)
{
    const struct link_analysis *analysis = planner->analysis;
    size_t island = analysis->ports[suspect].island;
    bool good_path = (same_leaf || is_proven(analysis_leaf(analysis, witness))) &&
                     (analysis->ports[island].island_ports < 2 || analysis->ports[witness].island == island);
    return (good_path ? 0 : 2) + planner_meetings(planner, suspect, witness);
}

/* The best free witness near a seat of the rail's order, and the nearest of those; or NULL. */
static const size_t *nearest_witness(const struct planner *planner, const size_t *seat, bool same_leaf)
{
    const struct link_analysis *analysis = planner->analysis;
    const struct leaf_view *leaf = analysis_leaf(analysis, *seat);
    const size_t *first = analysis->order + (same_leaf ? leaf->first : planner->rail->first);
    const size_t *end = first + (same_leaf ? leaf->count : planner->rail->count), *best = NULL;
    int least = INT_MAX;
    for (ptrdiff_t distance = 1; distance <= NEAR_SEATS && least > 0; distance++) {
        for (ptrdiff_t offset = -distance; offset <= distance; offset += 2 * distance) {
            if (offset < first - seat || offset >= end - seat || !is_free_witness(planner, seat[offset]))
                continue;
            int cost = cost_of_witness(planner, *seat, seat[offset], same_leaf);
            best = cost < least ? seat + offset : best;
            least = MIN(cost, least);
        }
    }
    return best;
}

/* `cursor` only moves on, since a port that is passed over does not come free. */
static const size_t *any_witness(const struct planner *planner, const size_t **cursor)
{
    const size_t *end = planner->analysis->order + planner->rail->first + planner->rail->count;
    while (*cursor < end && !is_free_witness(planner, **cursor))
        ++*cursor;
    return *cursor < end ? *cursor : NULL;
}

/* Through an uplink that has yet to carry a fast flow goes one pair at a time, which then has all of it. So do the
 * ports that may be slow only beside each other. */
static void find_witnesses(const struct planner *planner, bool same_leaf, bool *has_lone_pair)
{
    const struct link_analysis *analysis = planner->analysis;
    AUTO_FREE bool *crossed = xcalloc(analysis->leaves.count, sizeof *crossed);
    const size_t *cursor = analysis->order + planner->rail->first;
    for (int tries = 0; tries <= MOST_TRIES; tries++) {
        EACH_PORT (seat, analysis, planner->rail) {
            const struct port_view *port = &analysis->ports[*seat];
            if (planner->taken[*seat] || MIN(port->rounds[PURPOSE_WITNESS], MOST_TRIES) != tries ||
                !wants_witness(analysis, *seat))
                continue;
            bool unproven = !same_leaf && planner->rail->leaves > 1 && !is_proven(analysis_leaf(analysis, *seat));
            bool lone = is_in_small_group(analysis, *seat) || needs_quiet(port);
            if ((lone && (*has_lone_pair || planner->rail->rounds[PURPOSE_WITNESS] >= MOST_WITNESS_ROUNDS)) ||
                (unproven && (crossed[port->leaf] || planner->rail->rounds[PURPOSE_WITNESS] >= 2 * MOST_TRIES)))
                continue;
            const size_t *witness = nearest_witness(planner, seat, same_leaf);
            if (!witness && !same_leaf)
                witness = any_witness(planner, &cursor);
            if (witness) {
                planner_pair(planner, *seat, *witness, PURPOSE_WITNESS);
                crossed[port->leaf] = true;
                *has_lone_pair |= lone;
            }
        }
    }
}

/* Two suspects that are fast together are both cleared. That is how witnesses are found where there are none, and how
 * ports behind a slow switch that no topology names escape the blame. */
static bool wants_mutual(const struct planner *planner, size_t index)
{
    const struct link_analysis *analysis = planner->analysis;
    const struct port_view *port = &analysis->ports[index];
    int tries = port->rounds[PURPOSE_MUTUAL];
    if (planner->taken[index] || port->voids >= MOST_TRIES || port->dips.intermittent)
        return false;
    if (analysis_health(analysis, index) == HEALTH_BAD)
        return !analysis_leaf(analysis, index)->name && tries < MOST_TRIES;
    return tries < (port_level(port) >= SLOW_SHARE ? MOST_DIP_ROUNDS : 2) && wants_witness(analysis, index) &&
           !is_in_small_group(analysis, index);
}

/* Ports behind one slow switch are equally slow, so each meets the one nearby that is most like it. */
static void pair_mutually(const struct planner *planner)
{
    const struct link_analysis *analysis = planner->analysis;
    AUTO(list_free) int_list line = {0};
    EACH_PORT (port, analysis, planner->rail)
        if (wants_mutual(planner, *port))
            *PUSH(&line) = (int64_t)*port;
    for (size_t i = 0; i < line.count; i++) {
        size_t port = (size_t)line.at[i], best = port;
        double least = INFINITY;
        for (size_t j = i + 1; !planner->taken[port] && j < line.count && j - i <= NEAR_SEATS; j++) {
            size_t other = (size_t)line.at[j];
            bool have_met = planner_meetings(planner, port, other);
            double cost = 4 * have_met + 2 * (analysis->ports[port].leaf != analysis->ports[other].leaf) +
                          fmin(fabs(port_level(&analysis->ports[port]) - port_level(&analysis->ports[other])), 1);
            /* Two ports that are named gain nothing from meeting again. */
            bool spent = analysis_health(analysis, port) == HEALTH_BAD &&
                         analysis_health(analysis, other) == HEALTH_BAD && have_met;
            if (!planner->taken[other] && !spent && cost < least) {
                best = other;
                least = cost;
            }
        }
        if (best != port)
            planner_pair(planner, port, best, PURPOSE_MUTUAL);
    }
}

static bool has_met_island(const struct link_analysis *analysis, size_t port, size_t island)
{
    EACH_READING (i, analysis, port)
        if (analysis->ports[reading_partner(&analysis->links->readings.at[*i], port)].island == island &&
            !isnan(analysis->scores[*i]))
            return true;
    return false;
}

/* Where a slow uplink divides a rail without a topology, a port that is slow with one side may belong to the other. */
static void pair_with_other_islands(const struct planner *planner)
{
    const struct link_analysis *analysis = planner->analysis;
    AUTO(list_free) int_list islands = {0};
    EACH_PORT (port, analysis, planner->rail)
        if (analysis->ports[*port].island_ports > 1)
            *PUSH(&islands) = (int64_t)*port;
    if (!planner->rail->unplaced || islands.count < 2 || islands.count > MOST_ISLANDS ||
        planner->rail->rounds[PURPOSE_WITNESS] >= MOST_WITNESS_ROUNDS)
        return;
    EACH (island, &islands) {
        const size_t *member = analysis->order + planner->rail->first, *end = member + planner->rail->count;
        EACH_PORT (port, analysis, planner->rail) {
            const struct port_view *view = &analysis->ports[*port];
            if (planner->taken[*port] || analysis_health(analysis, *port) != HEALTH_BAD || view->dips.intermittent ||
                view->voids >= MOST_TRIES || has_met_island(analysis, *port, (size_t)*island))
                continue;
            while (member < end && (planner->taken[*member] || analysis->ports[*member].island != (size_t)*island ||
                                    analysis_health(analysis, *member) != HEALTH_GOOD))
                member++;
            if (member < end)
                planner_pair(planner, *port, *member, PURPOSE_WITNESS);
        }
    }
}

/* On a small rail the usual rate rests on few readings, and more readings of the suspect alone would not decide. */
static bool wants_more_samples(const struct planner *planner)
{
    const struct link_analysis *analysis = planner->analysis;
    if (planner->rail->rounds[PURPOSE_REPEAT] >= MOST_WITNESS_ROUNDS)
        return false;
    EACH_PORT (port, analysis, planner->rail) {
        EACH_WAY (way) {
            const struct side_view *side = &analysis->ports[*port].sides[way];
            if (side->health == HEALTH_DOUBTFUL && side->asked >= MOST_TRIES &&
                planner->rail->samples < 4 * (size_t)side->witnesses && wants_witness(analysis, *port))
                return true;
        }
    }
    return false;
}

static bool pair_good_ports(const struct planner *planner)
{
    size_t before = planner->round->count;
    const size_t *waiting = NULL;
    EACH_PORT (port, planner->analysis, planner->rail) {
        if (!is_free_witness(planner, *port))
            continue;
        if (waiting)
            planner_pair(planner, *waiting, *port, PURPOSE_REPEAT);
        waiting = waiting ? NULL : port;
    }
    return planner->round->count > before;
}

void pair_suspects(const struct planner *planner)
{
    bool has_lone_pair = false;
    if (wants_more_samples(planner) && pair_good_ports(planner))
        return;
    find_witnesses(planner, true, &has_lone_pair);
    find_witnesses(planner, false, &has_lone_pair);
    pair_mutually(planner);
    pair_with_other_islands(planner);
}
