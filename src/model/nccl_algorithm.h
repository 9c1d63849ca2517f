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

/* By any of NCCL's spellings, such as "NVLSTree", "NVLS_TREE" and "5". -1 if it is none. */
int algorithm_named(const char *name);
/* False for a collective that NCCL builds from sends and receives. */
bool collective_has_algorithms(enum collective collective);
/* The set that NCCL has for a collective. One that has none counts as a ring. */
unsigned algorithms_of(enum collective collective);
/* The part of that set which NCCL_ALGO and NCCL_NVLS_ENABLE leave. It is never empty. */
unsigned algorithms_allowed(const string_list *settings, enum collective collective);
