/* The search for the nodes that make a collective slow. It is a pure function from the tests so far to the next round.
 *
 * A node that was fast in any group is cleared, and the others are suspects. The rounds go in this order:
 *
 *   1. All nodes in pairs, and then each suspect with cleared nodes. The pairs of a round run at the same time.
 *   2. The suspects with each other, because healthy nodes behind a slow uplink are fast only with each other.
 *   3. One suspect at a time, next to a pair of cleared nodes, because pairs that share a link slow each other.
 *   4. All cleared nodes together, which shows what the fabric between them can carry. */
#pragma once

#include "base/memory.h"

/* Nodes are numbered from 0, in the order of the slow collective. */
struct group_test {
    int_list nodes;
    int64_t round;        /* from 0 */
    double busbw_gbs;     /* NaN if it did not finish */
    double threshold_gbs; /* under this, a group of its size is slow */
};

typedef LIST(struct group_test) group_test_list;

void group_tests_free(group_test_list *tests);

enum search_outcome {
    SEARCH_UNFINISHED,      /* it needs the next round, or a test did not finish */
    SEARCH_SLOW_NODES,      /* at least one suspect is at fault */
    SEARCH_SLOW_EVERYWHERE, /* no pair was fast */
    SEARCH_SLOW_TOGETHER,   /* the cleared nodes are slow as one group */
    SEARCH_NOT_REPEATED,    /* all nodes are cleared, and are now fast together */
    SEARCH_UNPROVEN,        /* the cleared nodes are fast together, but no suspect could be shown to be at fault */
};

struct node_suspect {
    int64_t node;
    bool at_fault;
    int64_t cleared_partners; /* the number of cleared nodes that it was slow with */
    double best_gbs;          /* of its pairs */
};

struct node_search {
    enum search_outcome outcome;
    LIST(int_list) next; /* the groups to test at the same time; none when the search is over */
    int64_t rounds;      /* so far, and so the number of the next */
    LIST(struct node_suspect) suspects;
    double usual_pair_gbs; /* the median of the fast pairs, or of all pairs if none was fast */
    double together_gbs;   /* of the cleared nodes as one group */
};

#define AUTO_NODE_SEARCH AUTO(node_search_free) struct node_search

/* `tests` are in the order of their rounds. A pair also counts as slow if it is far under the other pairs. For that
 * comparison their bandwidth is capped at `expected_pair_gbs`, which may be NaN. */
struct node_search search_nodes(size_t nodes, const group_test_list *tests, double expected_pair_gbs);
void node_search_free(struct node_search *search);

/* Both limits grow with the logarithm of `nodes`. With more suspects than the first, no node is blamed. */
int64_t search_most_suspects(size_t nodes);
int64_t search_most_rounds(size_t nodes);
