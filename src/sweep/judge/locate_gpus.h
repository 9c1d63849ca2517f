/* Which GPU of a node is behind a collective that was slow, hung or wrong on all of them alike.
 *
 * Each GPU is tested with its two neighbours. One that does well in neither pair is tested again with a GPU that is
 * known to be good, and only then blamed. The same pairs are read once for each kind of trouble, so that a GPU with one
 * kind does not hide a GPU with another. */
#pragma once

#include "model/facts.h"

enum trouble { TROUBLE_HUNG, TROUBLE_WRONG, TROUBLE_SLOW, TROUBLE_COUNT };

#define TROUBLE_BIT(trouble) (1U << (trouble))

struct culprit {
    const struct device *device;
    enum trouble trouble;
    int64_t partners;
    double busbw_gbs; /* the mean of its pairs */
};

struct location {
    unsigned troubles;            /* the TROUBLE_BIT of each that the pairs are to locate */
    int64_t min_bytes, max_bytes; /* the sizes to test them at */
    const struct device *next[2]; /* the pair to measure next; NULL when no more are needed */
    LIST(struct culprit) culprits;
    double good_busbw_gbs; /* the median of the pairs that are not slow */
    int64_t slow_pairs;
};

#define AUTO_LOCATION AUTO(location_free) struct location

/* From the sweep and the pairs measured for it so far. */
struct location locate_gpus(const struct facts *facts, const struct catalog *catalog, const struct sweep *sweep);
bool location_has_culprit(const struct location *location, enum trouble trouble);
void location_free(struct location *location);

/* For a sweep that hung between nodes: those that also hung by themselves, and those that hung with each of two
 * partners that finished with another. */
void locate_hung_nodes(const struct facts *facts, const struct sweep *sweep, string_list *alone, string_list *in_pairs);

/* The one worker that fell silent while the others were shown to be waiting, or NULL. */
const struct worker_stop *sweep_silent_worker(const struct sweep *sweep);
/* Whether workers stalled or fell silent, with no error or crash to explain it. */
bool sweep_hung(const struct sweep *sweep);
/* Whether every rank gets the same result. Only then is a rank with a wrong one, alone, where it went wrong: the root
 * of a reduce, or the receiver of one share, may only show what another sent. */
bool sweep_shares_results(const struct sweep *sweep);
/* The ranks whose results were wrong in any row, in order. */
void sweep_wrong_ranks(const struct sweep *sweep, choice_list *ranks);
