/* NCCL's algorithms, and which of them its settings allow. */
#pragma once

#include "base/memory.h"
#include "model/collective.h"

/* In the order of NCCL's own numbers for them. */
enum algorithm {
    ALGORITHM_TREE,
    ALGORITHM_RING,
    ALGORITHM_COLLNET_DIRECT,
    ALGORITHM_COLLNET_CHAIN,
    ALGORITHM_NVLS,
    ALGORITHM_NVLS_TREE,
    ALGORITHM_PAT,
    ALGORITHM_COUNT
};

extern const char *const algorithm_names[];

/* A set of algorithms has one bit for each. */
#define ALGORITHM_BIT(algorithm) (1U << (algorithm))
#define ALL_ALGORITHMS (ALGORITHM_BIT(ALGORITHM_COUNT) - 1)
#define NVLS_ALGORITHMS (ALGORITHM_BIT(ALGORITHM_NVLS) | ALGORITHM_BIT(ALGORITHM_NVLS_TREE))

/* Finds an algorithm by any of NCCL's spellings, such as "NVLSTree", "NVLS_TREE" and "5". Returns -1 for an unknown
 * name. */
int algorithm_named(const char *name);
/* False for a collective that NCCL builds from sends and receives. */
bool collective_has_algorithms(enum collective collective);
/* The set of algorithms that NCCL has for a collective. A collective without algorithms counts as a ring. */
unsigned algorithms_of(enum collective collective);
/* The algorithms of that set that NCCL_ALGO and NCCL_NVLS_ENABLE allow. The result is never empty. */
unsigned algorithms_allowed(const string_list *settings, enum collective collective);
