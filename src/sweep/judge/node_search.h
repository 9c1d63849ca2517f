/* The search for the nodes that make a collective slow: a pure function from the tests so far to the next round.
 *
 * A node that was fast in any group is cleared, and the others are suspects. The rounds go in this order:
 *
 *   1. All nodes in pairs, and then each suspect with cleared nodes. The pairs of a round run at the same time.
 *   2. The suspects with each other, because healthy nodes behind a thin uplink are fast only together.
 *   3. One suspect at a time beside a pair of cleared nodes, because pairs that share a link slow each other.
 *   4. All cleared nodes together, which shows what the fabric between them can carry. */
#pragma once

#include "base/memory.h"

/* Nodes are numbered from 0, in the order of the slow collective. */
struct group_test {
    int_list nodes;
    int64_t round;    /* from 0 */
    double busbw_gbs; /* NaN if it did not finish */
    double line_gbs;  /* under this, a group of its size is slow */
};

typedef LIST(struct group_test) group_test_list;

void group_tests_free(group_test_list *tests);

enum search_outcome {
    SEARCH_UNFINISHED,      /* it needs the next round, or a test broke off */
    SEARCH_SLOW_NODES,      /* at least one suspect is at fault */
    SEARCH_SLOW_EVERYWHERE, /* no pair was fast */
    SEARCH_SLOW_TOGETHER,   /* the cleared nodes are slow as one group */
    SEARCH_NOT_REPEATED,    /* all nodes are cleared, and are now fast together */
    SEARCH_UNPROVEN,        /* the cleared nodes are fast together, but no suspect could be shown to be at fault */
};

struct node_suspect {
    int64_t node;
    bool at_fault;
    int64_t witnesses; /* the cleared nodes that it was slow with */
    double best_gbs;   /* of its pairs */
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

/* `tests` are in the order of their rounds. A pair is also slow if it is far under the other pairs, which count for
 * no more than `expected_pair_gbs`. That may be NaN. */
struct node_search search_nodes(size_t nodes, const group_test_list *tests, double expected_pair_gbs);
void node_search_free(struct node_search *search);

/* Both grow with the logarithm of `nodes`. Among more suspects than that, none is shown to be at fault. */
int64_t search_most_suspects(size_t nodes);
int64_t search_most_rounds(size_t nodes);
