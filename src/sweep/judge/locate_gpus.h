/* Finds the GPU that made a collective slow, hung or wrong on all the GPUs of a node.
 *
 * Each GPU is tested with its two neighbours. A GPU that is bad in both pairs is tested again with a GPU that is known
 * to be good, and only then blamed. The same pairs are read once for each symptom, so that a GPU with one symptom does
 * not hide a GPU with another. */
#pragma once

#include "model/facts.h"

enum symptom { SYMPTOM_HUNG, SYMPTOM_WRONG, SYMPTOM_SLOW, SYMPTOM_COUNT };

#define SYMPTOM_BIT(symptom) (1U << (symptom))

struct faulty_gpu {
    const struct device *device;
    enum symptom symptom;
    int64_t partners;
    double busbw_gbs; /* the mean of its pairs */
};

struct gpu_search {
    unsigned symptoms;            /* the SYMPTOM_BIT of each symptom that the pairs must locate */
    int64_t min_bytes, max_bytes; /* the sizes to test them at */
    const struct device *next[2]; /* the pair to measure next; NULL when no more are needed */
    LIST(struct faulty_gpu) faulty_gpus;
    double good_busbw_gbs; /* the median of the pairs that are not slow */
    int64_t slow_pairs;
};

#define AUTO_GPU_SEARCH AUTO(gpu_search_free) struct gpu_search

/* Works from the sweep and from the pairs that were measured for it so far. */
struct gpu_search locate_gpus(const struct facts *facts, const struct catalog *catalog, const struct sweep *sweep);
bool gpu_search_found(const struct gpu_search *search, enum symptom symptom);
void gpu_search_free(struct gpu_search *search);

/* locate_hung_nodes.c: for a sweep that hung between nodes. `alone` gets the nodes that also hung by themselves.
 * `in_pairs` gets those that hung with two partners, each of which finished with another node. */
void locate_hung_nodes(const struct facts *facts, const struct sweep *sweep, string_list *alone, string_list *in_pairs);

/* The one worker that fell silent while the others were shown to be waiting, or NULL. */
const struct worker_stop *sweep_silent_worker(const struct sweep *sweep);
/* Whether workers stalled or fell silent, with no error or crash to explain it. */
bool sweep_hung(const struct sweep *sweep);
/* Whether every rank gets the same result. Only then does a single rank with a wrong result show where the fault is.
 * The root of a reduce, or the receiver of one share, may only show the wrong data that another rank sent. */
bool sweep_shares_results(const struct sweep *sweep);
/* The ranks whose results were wrong in any row, in order. */
void sweep_wrong_ranks(const struct sweep *sweep, choice_list *ranks);
