/* The search for slow nodes, on made-up clusters whose faults are known. */
#include <stdlib.h>

#include "sweep/judge/node_search.h"
#include "unit.h"

/* All rates are shares of a healthy node's rate. */
static const double THRESHOLD = 0.8;

struct cluster {
    unsigned seed;
    size_t nodes, leaves;
    double *rates;
    size_t *leaf_of;
    double *uplinks;    /* of each leaf, as a multiple of one node's rate */
    size_t widest_fast; /* a group of more nodes gives half */
    double noise;       /* the largest error of a measurement */
    int slow_rounds;    /* the percentage of rounds in which all traffic gives half */
    int64_t flapping;   /* a node that gives a third in half of the rounds, or -1 */
    group_test_list tests;
};

static size_t draw(struct cluster *it, size_t choices)
{
    return (size_t)rand_r(&it->seed) % choices;
}

static double draw_between(struct cluster *it, double least, double most)
{
    return least + (most - least) * (double)draw(it, 10001) / 10000;
}

static struct cluster healthy_cluster(unsigned seed, size_t most_nodes)
{
    struct cluster it = {.seed = seed, .leaves = 1, .flapping = -1};
    /* Small clusters have the most edge cases. */
    it.nodes = it.widest_fast = 3 + draw(&it, draw(&it, 4) ? 10 : most_nodes - 2);
    it.noise = draw_between(&it, 0, 0.03);
    it.rates = xcalloc(it.nodes, sizeof *it.rates);
    it.leaf_of = xcalloc(it.nodes, sizeof *it.leaf_of);
    it.uplinks = xcalloc(it.nodes, sizeof *it.uplinks);
    for (size_t node = 0; node < it.nodes; node++)
        it.rates[node] = draw_between(&it, 0.95, 1);
    return it;
}

static void cluster_free(struct cluster *it)
{
    free(it->rates);
    free(it->leaf_of);
    free(it->uplinks);
    group_tests_free(&it->tests);
}

static bool is_slow(const struct cluster *it, int64_t node)
{
    return it->rates[node] < THRESHOLD;
}

static void slow_down(struct cluster *it, size_t count)
{
    while (count) {
        size_t node = draw(it, it->nodes);
        count -= !is_slow(it, (int64_t)node);
        it->rates[node] = draw_between(it, 0.05, 0.75);
    }
}

/* Leaves of uneven sizes, with at least two nodes each, and the hosts in order or shuffled. */
static void add_leaves(struct cluster *it, double least_uplink, double most_uplink)
{
    size_t leaf = 0, size = 0;
    for (size_t node = 0; node < it->nodes; node++) {
        if (size >= 2 && it->nodes - node >= 2 && !draw(it, 3)) {
            leaf++;
            size = 0;
        }
        it->leaf_of[node] = leaf;
        size++;
    }
    it->leaves = leaf + 1;
    for (leaf = 0; leaf < it->leaves; leaf++)
        it->uplinks[leaf] = draw(it, 2) ? draw_between(it, least_uplink, most_uplink) : (double)it->nodes;
    for (size_t node = draw(it, 2) ? it->nodes - 1 : 0; node > 0; node--) {
        size_t other = draw(it, node + 1), own = it->leaf_of[node];
        it->leaf_of[node] = it->leaf_of[other];
        it->leaf_of[other] = own;
    }
}

static size_t next_leaf(const struct cluster *it, const int_list *ring, size_t i)
{
    return it->leaf_of[ring->at[(i + 1) % ring->count]];
}

/* Each group is a ring, which is as slow as its slowest step. The steps that leave a leaf share its uplink. */
static void run_round(struct cluster *it, const struct node_search *search)
{
    AUTO_FREE int *flows = xcalloc(it->leaves, sizeof *flows);
    AUTO_FREE bool *busy = xcalloc(it->nodes, sizeof *busy);
    double of_round = (int)draw(it, 100) < it->slow_rounds ? 0.5 : 1, of_flapping = draw(it, 2) ? 0.33 : 1;
    EACH (group, &search->next) {
        assert_true(group->count >= 2);
        for (size_t i = 0; i < group->count; i++) {
            assert_false(busy[group->at[i]]);
            busy[group->at[i]] = true;
            flows[it->leaf_of[group->at[i]]] += it->leaf_of[group->at[i]] != next_leaf(it, group, i);
        }
    }
    EACH (group, &search->next) {
        struct group_test *test = PUSH(&it->tests);
        double rate = group->count > it->widest_fast ? 0.5 : 1;
        for (size_t i = 0; i < group->count; i++) {
            int64_t node = group->at[i];
            size_t leaf = it->leaf_of[node];
            rate = fmin(rate, it->rates[node] * (node == it->flapping ? of_flapping : 1));
            if (leaf != next_leaf(it, group, i))
                rate = fmin(rate, it->uplinks[leaf] / flows[leaf]);
            *PUSH(&test->nodes) = node;
        }
        test->round = search->rounds;
        test->threshold_gbs = THRESHOLD;
        test->busbw_gbs = rate * of_round * draw_between(it, 1 - it->noise, 1 + it->noise);
    }
}

static struct node_search run_search(struct cluster *it)
{
    for (;;) {
        struct node_search search = search_nodes(it->nodes, &it->tests, 1);
        assert_true(search.rounds <= search_most_rounds(it->nodes));
        if (!search.next.count)
            return search;
        run_round(it, &search);
        node_search_free(&search);
    }
}

/* Returns how many nodes it named. */
static size_t assert_no_healthy_node_is_named(const struct cluster *it, const struct node_search *search, unsigned seed)
{
    size_t named = 0;
    EACH (suspect, &search->suspects) {
        if (suspect->at_fault && !is_slow(it, suspect->node) && suspect->node != it->flapping)
            fail_msg("seed %u: node %d of %zu is healthy", seed, (int)suspect->node, it->nodes);
        named += suspect->at_fault;
    }
    assert_int_equal(named > 0, search->outcome == SEARCH_SLOW_NODES);
    return named;
}

static void every_slow_node_is_named_and_no_other(void **state)
{
    for (unsigned seed = 0; seed < 3000; seed++) {
        AUTO(cluster_free) struct cluster it = healthy_cluster(seed, 200);
        size_t slow = 1 + draw(&it, MIN(MAX(it.nodes / 2, 1), (size_t)search_most_suspects(it.nodes)));
        slow_down(&it, slow);
        AUTO_NODE_SEARCH search = run_search(&it);
        size_t named = assert_no_healthy_node_is_named(&it, &search, seed);
        if (named != slow)
            fail_msg("seed %u: %zu of the %zu slow nodes among %zu are named", seed, named, slow, it.nodes);
        assert_true(slow > 1 || search.rounds <= (it.nodes > 3 ? 6 : 9));
    }
}

static void the_rounds_grow_with_the_logarithm_of_the_nodes(void **state)
{
    for (size_t doublings = 2; doublings <= 14; doublings++)
        assert_true(search_most_rounds((size_t)1 << doublings) <= 9 * (int64_t)doublings + 4);
    for (unsigned seed = 0, large = 0; large < 3; seed++) {
        AUTO(cluster_free) struct cluster it = healthy_cluster(seed, 16384);
        if (it.nodes < 12000)
            continue;
        slow_down(&it, 1 + 3 * large);
        AUTO_NODE_SEARCH search = run_search(&it);
        assert_int_equal(assert_no_healthy_node_is_named(&it, &search, seed), 1 + 3 * large++);
    }
}

static void a_fabric_that_is_slow_everywhere_blames_no_node(void **state)
{
    for (unsigned seed = 0; seed < 500; seed++) {
        AUTO(cluster_free) struct cluster it = healthy_cluster(seed, 200);
        it.widest_fast = 1;
        AUTO_NODE_SEARCH search = run_search(&it);
        assert_int_equal(search.outcome, SEARCH_SLOW_EVERYWHERE);
        assert_no_healthy_node_is_named(&it, &search, seed);
    }
}

static void a_fabric_that_is_slow_only_in_large_groups_blames_no_node(void **state)
{
    for (unsigned seed = 0; seed < 500; seed++) {
        AUTO(cluster_free) struct cluster it = healthy_cluster(seed, 200);
        it.widest_fast = draw(&it, 2) ? it.nodes - 1 : 2 + draw(&it, it.nodes - 2);
        AUTO_NODE_SEARCH search = run_search(&it);
        assert_int_equal(search.outcome, SEARCH_SLOW_TOGETHER);
        assert_true(!search.suspects.count && search.rounds <= 3);
    }
}

static void a_slowdown_that_has_ended_blames_no_node(void **state)
{
    for (unsigned seed = 0; seed < 200; seed++) {
        AUTO(cluster_free) struct cluster it = healthy_cluster(seed, 200);
        AUTO_NODE_SEARCH search = run_search(&it);
        assert_int_equal(search.outcome, SEARCH_NOT_REPEATED);
    }
}

/* No test can tell a slow node from a healthy one that is the only healthy node behind a slow uplink. */
static bool has_stranded_node(const struct cluster *it)
{
    AUTO_FREE int *healthy = xcalloc(it->leaves, sizeof *healthy);
    for (size_t node = 0; node < it->nodes; node++)
        healthy[it->leaf_of[node]] += !is_slow(it, (int64_t)node) && (int64_t)node != it->flapping;
    for (size_t leaf = 0; it->leaves > 1 && leaf < it->leaves; leaf++)
        if (healthy[leaf] == 1)
            return true;
    return false;
}

static void no_healthy_node_is_named_whatever_else_is_wrong(void **state)
{
    size_t named = 0;
    for (unsigned seed = 0; seed < 20000; seed++) {
        AUTO(cluster_free) struct cluster it = healthy_cluster(seed, 48);
        slow_down(&it, draw(&it, draw(&it, 4) ? 3 : it.nodes));
        if (draw(&it, 3))
            add_leaves(&it, 0.1, draw(&it, 2) ? 0.9 : 3);
        if (!draw(&it, 4))
            it.widest_fast = 2 + draw(&it, it.nodes - 2);
        if (!draw(&it, 4))
            it.flapping = (int64_t)draw(&it, it.nodes);
        if (has_stranded_node(&it))
            continue;
        AUTO_NODE_SEARCH search = run_search(&it);
        named += assert_no_healthy_node_is_named(&it, &search, seed);
    }
    assert_true(named > 5000);
}

/* With only two cleared nodes, no pair can run beside a suspect's. A load that happens to come and go in step with
 * the rounds then looks just like a slow node. */
static void an_intermittent_load_blames_no_node(void **state)
{
    size_t with_two_cleared = 0, misled = 0;
    for (unsigned seed = 0; seed < 10000; seed++) {
        AUTO(cluster_free) struct cluster it = healthy_cluster(seed, 48);
        it.slow_rounds = 10 + (int)draw(&it, 80);
        slow_down(&it, draw(&it, 2));
        AUTO_NODE_SEARCH search = run_search(&it);
        if (it.nodes - search.suspects.count != 2) {
            assert_no_healthy_node_is_named(&it, &search, seed);
            continue;
        }
        with_two_cleared++;
        EACH (suspect, &search.suspects)
            misled += suspect->at_fault && !is_slow(&it, suspect->node);
    }
    print_message("misled in %zu of the %zu searches that cleared only two nodes\n", misled, with_two_cleared);
    assert_true(misled * 50 < with_two_cleared);
}

static void a_test_that_does_not_finish_ends_the_search(void **state)
{
    AUTO(cluster_free) struct cluster it = healthy_cluster(1, 12);
    slow_down(&it, 1);
    AUTO_NODE_SEARCH whole = run_search(&it);
    assert_int_equal(whole.outcome, SEARCH_SLOW_NODES);
    it.tests.at[it.tests.count - 1].busbw_gbs = NAN;
    AUTO_NODE_SEARCH broken = search_nodes(it.nodes, &it.tests, 1);
    assert_true(broken.outcome == SEARCH_UNFINISHED && !broken.next.count && !broken.suspects.count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_slow_node_is_named_and_no_other),
        cmocka_unit_test(the_rounds_grow_with_the_logarithm_of_the_nodes),
        cmocka_unit_test(a_fabric_that_is_slow_everywhere_blames_no_node),
        cmocka_unit_test(a_fabric_that_is_slow_only_in_large_groups_blames_no_node),
        cmocka_unit_test(a_slowdown_that_has_ended_blames_no_node),
        cmocka_unit_test(no_healthy_node_is_named_whatever_else_is_wrong),
        cmocka_unit_test(an_intermittent_load_blames_no_node),
        cmocka_unit_test(a_test_that_does_not_finish_ends_the_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
