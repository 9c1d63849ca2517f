/* Plans the rounds in which every port of a rail takes part, and sends in one direction at a time. */
#include <stdlib.h>
#include <string.h>

#include "base/round_robin.h"
#include "checks/links/analysis/uplinks.h"
#include "checks/links/planner/pairing.h"

/* SplitMix64. The seed is the rail and the round, so that a run can be repeated. */
static size_t draw(uint64_t *state, size_t limit)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (bits ^ bits >> 31) % limit;
}

static void swap(int64_t *a, int64_t *b)
{
    int64_t kept = *a;
    *a = *b;
    *b = kept;
}

void planner_shuffle(int64_t *items, size_t count, uint64_t *state)
{
    for (size_t i = count; i > 1; i--)
        swap(&items[i - 1], &items[draw(state, i)]);
}

/* Pairs each port of the list with its neighbour. In each further round, the ports at odd positions move on by one
 * pair. */
static void pair_adjacent(const struct planner *planner, const int_list *list, enum purpose purpose)
{
    size_t turn = (size_t)planner->rail->rounds[PURPOSE_NEIGHBOUR] + (size_t)planner->rail->rounds[PURPOSE_REPEAT];
    size_t pairs = list->count / 2, odd = list->count % 2;
    for (size_t i = 0; i < pairs; i++) {
        /* With an odd count, the whole list rotates, so that a different port is left over. */
        size_t first = odd ? 2 * i + turn : 2 * i, second = odd ? first + 1 : 2 * (i + turn) + 1;
        planner_pair(planner, (size_t)list->at[first % list->count], (size_t)list->at[second % list->count], purpose);
    }
}

static void pair_within(const struct planner *planner, size_t first, size_t count, enum purpose purpose)
{
    AUTO(list_free) int_list list = {0};
    for (const size_t *port = planner->analysis->sorted_ports + first;
         port < planner->analysis->sorted_ports + first + count; port++)
        if (planner_can_screen(planner, *port))
            *PUSH(&list) = (int64_t)*port;
    pair_adjacent(planner, &list, purpose);
}

void pair_neighbours(const struct planner *planner, enum purpose purpose)
{
    const struct rail_state *rail = planner->rail;
    for (size_t i = 0; i < rail->leaves; i++) {
        const struct leaf_state *leaf = &planner->analysis->leaves.at[rail->first_leaf + i];
        pair_within(planner, leaf->first, leaf->count, purpose);
    }
    /* Pair the ports that are left over in the leaves. */
    pair_within(planner, rail->first, rail->count, purpose);
}

/* The leaf in the middle of this order may lie in both halves, and then gets only part of its load. This returns how
 * much that matters. */
static double cost_of_order(const struct planner *planner, const int_list *leaves)
{
    size_t before = 0, half = planner->rail->count / 2;
    EACH (index, leaves) {
        const struct leaf_state *leaf = &planner->analysis->leaves.at[*index];
        if (before < half && before + leaf->count > half) {
            const struct uplink_state *directions = leaf->directions;
            bool low = directions[SENDS].health != UPLINK_FINE || directions[RECEIVES].health != UPLINK_FINE;
            return 1 + 4 * leaf_is_underloaded(planner->analysis, leaf) +
                   (low ? 2 - fmin(directions[SENDS].share, directions[RECEIVES].share) : 0);
        }
        before += leaf->count;
    }
    return 0;
}

static void order_leaves(const struct planner *planner, uint64_t *state, int_list *best)
{
    enum { TRIES = 24 };
    AUTO(list_free) int_list trial = {0};
    for (size_t i = 0; i < planner->rail->leaves; i++)
        *PUSH(best) = *PUSH(&trial) = (int64_t)(planner->rail->first_leaf + i);
    double least = INFINITY;
    for (int tries = 0; tries < TRIES && least > 0 && trial.count; tries++) {
        planner_shuffle(trial.at, trial.count, state);
        /* A leaf with over half of the ports gets its full load only if all the other leaves are in the other half. */
        EACH (leaf, &trial)
            if (2 * planner->analysis->leaves.at[*leaf].count > planner->rail->count)
                swap(leaf, trial.at);
        double cost = cost_of_order(planner, &trial);
        if (cost < least)
            memcpy(best->at, trial.at, trial.count * sizeof *trial.at);
        least = fmin(least, cost);
    }
}

/* Lists the ports leaf by leaf, with the leaves shuffled. If their number is odd, it leaves out one that has been
 * measured. */
static void list_by_leaf(const struct planner *planner, uint64_t *state, int_list *list)
{
    const struct link_analysis *analysis = planner->analysis;
    AUTO(list_free) int_list leaves = {0};

    order_leaves(planner, state, &leaves);
    EACH (leaf, &leaves)
        EACH_PORT (port, analysis, &analysis->leaves.at[*leaf])
            if (!planner->taken[*port])
                *PUSH(list) = (int64_t)*port;
    if (list->count % 2 == 0)
        return;
    /* Take it from the middle, where a leaf does not get its full load anyway. */
    size_t spare = list->count / 2;
    spare += spare + 1 < list->count && !analysis->ports[list->at[spare]].count;
    memmove(list->at + spare, list->at + spare + 1, (--list->count - spare) * sizeof *list->at);
}

/* Takes one port from each leaf in turn, so that a leaf of the other half meets many leaves. */
static void interleave(const struct link_analysis *analysis, const int64_t *ports, size_t count, int_list *mixed)
{
    AUTO(list_free) int_list next = {0};
    for (size_t i = 0; i < count; i++)
        if (!i || analysis->ports[ports[i]].leaf != analysis->ports[ports[i - 1]].leaf)
            *PUSH(&next) = (int64_t)i;
    while (next.count) {
        size_t kept = 0;
        EACH (i, &next) {
            *PUSH(mixed) = ports[*i];
            if ((size_t)*i + 1 < count && analysis->ports[ports[*i + 1]].leaf == analysis->ports[ports[*i]].leaf)
                next.at[kept++] = *i + 1;
        }
        next.count = kept;
    }
}

static bool is_poor_match(const struct planner *planner, int64_t first, int64_t second)
{
    const struct port_state *ports = planner->analysis->ports;
    if (planner->rail->leaves > 1)
        return ports[first].leaf == ports[second].leaf;
    /* Nodes that are near in the list of hosts are likely to share a switch. */
    return planner_meetings(planner, (size_t)first, (size_t)second) ||
           4 * (size_t)labs(first - second) < planner->analysis->links->ports.count;
}

/* One half sends to the other, so that all the ports of a leaf load its uplink in the same direction at once. */
void pair_across(const struct planner *planner)
{
    uint64_t state =
        (uint64_t)(planner->rail - planner->analysis->rails.at) << 32 | (uint64_t)planner->rail->rounds[PURPOSE_ACROSS];
    AUTO(list_free) int_list list = {0}, senders = {0};
    list_by_leaf(planner, &state, &list);
    size_t half = list.count / 2, spare = 0;
    if (!half)
        return;
    int64_t *receivers = list.at + half;
    interleave(planner->analysis, list.at, half, &senders);
    if (planner->rail->leaves == 1)
        planner_shuffle(receivers, half, &state);
    /* Poor matches lie where the halves meet, so a position that does not suit one swap is not tried for another. */
    for (size_t i = 0; i < senders.count; i++)
        for (; spare < senders.count && is_poor_match(planner, senders.at[i], receivers[i]); spare++)
            if (!is_poor_match(planner, senders.at[i], receivers[spare]) &&
                !is_poor_match(planner, senders.at[spare], receivers[i]))
                swap(&receivers[i], &receivers[spare]);
    for (size_t i = 0; i < senders.count; i++)
        planner_pair(planner, (size_t)senders.at[i], (size_t)receivers[i], PURPOSE_ACROSS);
}

void pair_round_robin(const struct planner *planner, size_t turn)
{
    const size_t *ports = planner->analysis->sorted_ports + planner->rail->first;
    size_t count = planner->rail->count, first, second;
    for (size_t position = 0; position < (count + 1) / 2; position++)
        if (round_robin(count, turn, position, &first, &second) && !planner->taken[ports[first]] &&
            !planner->taken[ports[second]] && !planner_meetings(planner, ports[first], ports[second]))
            planner_pair(planner, ports[first], ports[second], PURPOSE_ALL_PAIRS);
}
