#include "sweep/judge/node_search.h"

#include <math.h>
#include <stdlib.h>

#include "base/stats.h"

/* A pair is slow under this share of the good pairs. A node is at fault only if it stays under the second share. */
static const double SLOW_PAIR_SHARE = 0.8, AT_FAULT_SHARE = 0.9;

/* A suspect is tested with three cleared partners. With two of them it must be the only slow pair of its round, because
 * one partner may itself be slow at times. If only two nodes are cleared, the suspect's pair and the pair of those two
 * take turns, three times each. */
enum { CLEARED_PARTNERS = 3, CONTROLLED_PARTNERS = 2, TURNS = 3, MOST_TRIES = 8, NOBODY = -1 };

struct node {
    bool cleared;
    int_list controlled; /* its cleared partners in slow pairs, in rounds where a control pair was fast */
    bool taken;          /* it already has a pair in the next round */
    int_list partners;   /* of each of its pairs */
    double best_gbs;
};

struct evidence {
    const group_test_list *tests;
    struct node *nodes;
    int64_t count, cleared;
    double pair_floor_gbs; /* the lowest bandwidth that is still close to that of the other pairs */
    double pair_threshold_gbs;
    bool unsteady; /* cleared nodes were slow together */
};

static int64_t doublings(size_t nodes)
{
    int64_t count = 1;
    while ((size_t)1 << count < nodes)
        count++;
    return count;
}

int64_t search_most_suspects(size_t nodes)
{
    return 2 * doublings(nodes);
}

static int64_t most_pairing_rounds(size_t nodes)
{
    return doublings(nodes) + 3;
}

/* Each suspect may take two rounds with the others and two by itself. The last round is for the cleared nodes. */
int64_t search_most_rounds(size_t nodes)
{
    return most_pairing_rounds(nodes) + 4 * search_most_suspects(nodes) + 1;
}

static bool is_pair(const struct group_test *test)
{
    return test->nodes.count == 2;
}

static bool is_fast(const struct evidence *it, const struct group_test *test)
{
    return test->busbw_gbs >= test->threshold_gbs && (!is_pair(test) || test->busbw_gbs >= it->pair_floor_gbs);
}

static double pair_percentile(const struct evidence *it, bool only_fast, unsigned percent)
{
    AUTO(list_free) real_list values = {0};
    EACH (test, it->tests)
        if (is_pair(test) && (!only_fast || is_fast(it, test)))
            *PUSH(&values) = test->busbw_gbs;
    return percentile(values.at, values.count, percent);
}

static void read_test(struct evidence *it, const struct group_test *test)
{
    for (size_t i = 0; i < test->nodes.count; i++) {
        struct node *node = &it->nodes[test->nodes.at[i]];
        it->cleared += !node->cleared && is_fast(it, test);
        node->cleared |= is_fast(it, test);
        if (is_pair(test)) {
            *PUSH(&node->partners) = test->nodes.at[1 - i];
            node->best_gbs = fmax(node->best_gbs, test->busbw_gbs);
            it->pair_threshold_gbs = test->threshold_gbs;
        }
    }
}

/* A control pair needs two more cleared nodes besides the suspect's partner. */
static bool can_compare(const struct evidence *it)
{
    return it->cleared >= 3;
}

static bool has_only_cleared(const struct evidence *it, const struct group_test *test)
{
    EACH (node, &test->nodes)
        if (!it->nodes[*node].cleared)
            return false;
    return true;
}

/* If the other pairs of a round were clearly faster than its one slow pair, then neither they nor a short load on the
 * fabric slowed that pair. With too few nodes for a control pair, a fast round just before serves as the control. */
static void read_round(struct evidence *it, const struct group_test *first, size_t count)
{
    const struct group_test *slow = NULL;
    size_t slow_count = 0;
    double least_fast_gbs = INFINITY;
    for (const struct group_test *test = first; test < first + count; test++) {
        if (is_fast(it, test)) {
            least_fast_gbs = fmin(least_fast_gbs, test->busbw_gbs);
        } else {
            slow = test;
            slow_count++;
            it->unsteady |= has_only_cleared(it, test);
        }
    }
    if (slow_count != 1 || !is_pair(slow) || slow->busbw_gbs >= AT_FAULT_SHARE * least_fast_gbs)
        return;
    bool has_control = can_compare(it) ? count > 1 : first > it->tests->at && is_fast(it, first - 1);
    for (size_t end = 0; has_control && end < 2; end++)
        if (it->nodes[slow->nodes.at[1 - end]].cleared)
            *PUSH(&it->nodes[slow->nodes.at[end]].controlled) = slow->nodes.at[1 - end];
}

static struct evidence read_tests(size_t nodes, const group_test_list *tests, double expected_pair_gbs)
{
    struct evidence it = {.tests = tests, .nodes = xcalloc(nodes, sizeof *it.nodes), .count = (int64_t)nodes};
    double good_gbs = pair_percentile(&it, true, 90);
    it.pair_floor_gbs = isnan(good_gbs) ? 0 : SLOW_PAIR_SHARE * fmin(good_gbs, expected_pair_gbs);
    EACH (test, tests)
        read_test(&it, test);
    for (size_t first = 0, end = 0; first < tests->count; first = end) {
        while (end < tests->count && tests->at[end].round == tests->at[first].round)
            end++;
        read_round(&it, &tests->at[first], end - first);
    }
    return it;
}

static void evidence_free(struct evidence *it)
{
    for (int64_t node = 0; node < it->count; node++) {
        list_free(&it->nodes[node].partners);
        list_free(&it->nodes[node].controlled);
    }
    free(it->nodes);
}

static bool is_among(const int_list *nodes, int64_t node)
{
    EACH (other, nodes)
        if (*other == node)
            return true;
    return false;
}

static bool has_met(const struct evidence *it, int64_t node, int64_t other)
{
    return is_among(&it->nodes[node].partners, other);
}

static int64_t count_cleared(const struct evidence *it, const int_list *nodes, bool distinct)
{
    int64_t count = 0;
    for (size_t i = 0; i < nodes->count; i++)
        count += it->nodes[nodes->at[i]].cleared && !(distinct && is_among(&(int_list){nodes->at, i}, nodes->at[i]));
    return count;
}

/* The nearest free cleared node in the order of the hosts, which is the likeliest to share a switch with `node`. */
static int64_t nearest_cleared(const struct evidence *it, int64_t node, const int_list *except)
{
    for (int64_t distance = 1; distance < it->count; distance++)
        for (int64_t other = node - distance; other <= node + distance; other += 2 * distance)
            if (other >= 0 && other < it->count && it->nodes[other].cleared && !it->nodes[other].taken &&
                !(except && is_among(except, other)))
                return other;
    return NOBODY;
}

static void plan_pair(struct evidence *it, int64_t first, int64_t second, struct node_search *search)
{
    if (second == NOBODY)
        return;
    int_list *group = PUSH(&search->next);
    *PUSH(group) = MIN(first, second);
    *PUSH(group) = MAX(first, second);
    it->nodes[first].taken = it->nodes[second].taken = true;
}

static void plan_suspects_with_each_other(struct evidence *it, struct node_search *search)
{
    const struct node_suspect *end = search->suspects.at + search->suspects.count;
    EACH (suspect, &search->suspects)
        for (const struct node_suspect *other = suspect + 1; other < end && !it->nodes[suspect->node].taken; other++)
            if (!it->nodes[other->node].taken && !has_met(it, suspect->node, other->node))
                plan_pair(it, suspect->node, other->node, search);
}

/* The suspects with the fewest cleared partners go first. The last partner is saved for the round in which the suspect
 * is tested alone. */
static void plan_suspects_with_cleared(struct evidence *it, struct node_search *search)
{
    for (int64_t cleared_partners = 0; cleared_partners < MIN(CLEARED_PARTNERS, it->cleared) - 1; cleared_partners++)
        EACH (suspect, &search->suspects)
            if (suspect->cleared_partners == cleared_partners && (int64_t)search->next.count < it->cleared)
                plan_pair(it, suspect->node, nearest_cleared(it, suspect->node, &it->nodes[suspect->node].partners),
                          search);
    /* If there are too few cleared nodes, the remaining suspects may still clear each other. */
    if ((int64_t)search->next.count == it->cleared)
        plan_suspects_with_each_other(it, search);
}

static bool has_enough_pairs(const struct evidence *it, const struct node_suspect *suspect)
{
    const int_list *controlled = &it->nodes[suspect->node].controlled;
    return count_cleared(it, controlled, true) >= CONTROLLED_PARTNERS &&
           (can_compare(it) || controlled->count >= TURNS) &&
           suspect->cleared_partners >= MIN(CLEARED_PARTNERS, it->cleared);
}

/* Returns the last test if it ran alone in its round and had exactly the cleared nodes. Otherwise NULL. */
static const struct group_test *test_of_the_cleared(const struct evidence *it)
{
    const struct group_test *last = &it->tests->at[it->tests->count - 1];
    bool alone = it->tests->count == 1 || last[-1].round != last->round;
    return alone && (int64_t)last->nodes.count == it->cleared && has_only_cleared(it, last) ? last : NULL;
}

static void plan_one_suspect(struct evidence *it, struct node_search *search)
{
    if (!can_compare(it) && (it->unsteady || !test_of_the_cleared(it)))
        return; /* it is the turn of the two cleared nodes */
    EACH (suspect, &search->suspects) {
        const struct node *node = &it->nodes[suspect->node];
        if (has_enough_pairs(it, suspect) || count_cleared(it, &node->partners, false) >= MOST_TRIES)
            continue;
        int64_t partner = nearest_cleared(it, suspect->node, &node->partners);
        partner = partner == NOBODY ? nearest_cleared(it, suspect->node, &node->controlled) : partner;
        plan_pair(it, suspect->node, partner == NOBODY ? nearest_cleared(it, suspect->node, NULL) : partner, search);
        if (can_compare(it)) {
            int64_t first = nearest_cleared(it, suspect->node, NULL);
            it->nodes[first].taken = true;
            plan_pair(it, first, nearest_cleared(it, first, NULL), search);
        }
        return;
    }
}

static void plan_pairs(struct evidence *it, struct node_search *search)
{
    size_t nodes = (size_t)it->count;
    if (search->rounds < most_pairing_rounds(nodes))
        plan_suspects_with_cleared(it, search);
    if (!it->cleared || (int64_t)search->suspects.count > search_most_suspects(nodes) ||
        search->rounds >= search_most_rounds(nodes) - 1)
        return;
    if (!search->next.count)
        plan_suspects_with_each_other(it, search);
    if (!search->next.count)
        plan_one_suspect(it, search);
}

static bool met_every_suspect(const struct evidence *it, const struct node_search *search, int64_t node)
{
    EACH (other, &search->suspects)
        if (other->node != node && !has_met(it, node, other->node))
            return false;
    return true;
}

/* If a suspect shared a slow link with a cleared node, that link would slow the cleared nodes just as much. */
static void conclude(const struct evidence *it, const struct group_test *together, struct node_search *search)
{
    double together_as_pair_gbs = together->busbw_gbs / together->threshold_gbs * it->pair_threshold_gbs;
    search->together_gbs = together->busbw_gbs;
    search->outcome = !is_fast(it, together)   ? SEARCH_SLOW_TOGETHER
                      : search->suspects.count ? SEARCH_UNPROVEN
                                               : SEARCH_NOT_REPEATED;
    EACH (suspect, &search->suspects) {
        suspect->at_fault = has_enough_pairs(it, suspect) && (can_compare(it) || !it->unsteady) &&
                            met_every_suspect(it, search, suspect->node) &&
                            suspect->best_gbs < AT_FAULT_SHARE * fmin(search->usual_pair_gbs, together_as_pair_gbs);
        if (suspect->at_fault)
            search->outcome = SEARCH_SLOW_NODES;
    }
}

static void plan_the_cleared(const struct evidence *it, struct node_search *search)
{
    int_list *group = PUSH(&search->next);
    for (int64_t node = 0; node < it->count; node++)
        if (it->nodes[node].cleared)
            *PUSH(group) = node;
}

struct node_search search_nodes(size_t nodes, const group_test_list *tests, double expected_pair_gbs)
{
    struct node_search search = {.usual_pair_gbs = NAN, .together_gbs = NAN};
    EACH (test, tests) {
        /* What has hung or failed would only do so again, at the cost of another timeout. */
        if (isnan(test->busbw_gbs))
            return search;
        search.rounds = test->round + 1;
    }
    AUTO(evidence_free) struct evidence it = read_tests(nodes, tests, expected_pair_gbs);
    search.usual_pair_gbs = pair_percentile(&it, it.cleared > 0, 50);
    for (int64_t node = 0; node < it.count; node++)
        if (!it.nodes[node].cleared)
            *PUSH(&search.suspects) =
                (struct node_suspect){.node = node,
                                      .cleared_partners = count_cleared(&it, &it.nodes[node].partners, true),
                                      .best_gbs = it.nodes[node].best_gbs};

    plan_pairs(&it, &search);
    if (search.next.count)
        return search;
    if (!it.cleared)
        search.outcome = SEARCH_SLOW_EVERYWHERE;
    else if (test_of_the_cleared(&it))
        conclude(&it, test_of_the_cleared(&it), &search);
    else if (search.rounds < search_most_rounds(nodes))
        plan_the_cleared(&it, &search);
    return search;
}

void node_search_free(struct node_search *search)
{
    EACH (group, &search->next)
        list_free(group);
    list_free(&search->next);
    list_free(&search->suspects);
}

void group_tests_free(group_test_list *tests)
{
    EACH (test, tests)
        list_free(&test->nodes);
    list_free(tests);
}
