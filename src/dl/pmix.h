/* The part of PMIx's client interface that rank 0 uses to send its address to the other ranks. This ABI has not changed
 * since PMIx 2. */
#pragma once

#include <stdint.h>

#include "dl/library.h"

enum { PMIX_NAMESPACE_BYTES = 256, PMIX_TYPE_STRING = 3, PMIX_SCOPE_GLOBAL = 3 };

/* The test that compares the calls with PMIx's header puts PMIx's own types in place of these. */
#ifndef PMIX_OPTIONS
#define PMIX_OPTIONS void
struct pmix_name {
    char job[PMIX_NAMESPACE_BYTES];
    uint32_t rank;
};

struct pmix_datum {
    uint16_t type;
    union {
        char *string;
        uint64_t widest[3];
    } data;
};
#endif

#define PMIX_CALLS(X)                                                                                              \
    X(int, PMIx_Init, (struct pmix_name *, PMIX_OPTIONS *, size_t))                                                \
    X(int, PMIx_Finalize, (const PMIX_OPTIONS *, size_t))                                                          \
    X(int, PMIx_Put, (uint8_t, const char *, struct pmix_datum *))                                                 \
    X(int, PMIx_Commit, (void))                                                                                    \
    X(int, PMIx_Fence, (const struct pmix_name *, size_t, const PMIX_OPTIONS *, size_t))                           \
    X(int, PMIx_Get, (const struct pmix_name *, const char *, const PMIX_OPTIONS *, size_t, struct pmix_datum **)) \
    X(const char *, PMIx_Error_string, (int))

bool pmix_load(struct error *err);
/* Every rank of the job calls it, after pmix_load. It returns rank 0's `text`, for the caller to free, or NULL with an
 * error. */
char *pmix_broadcast(const char *key, const char *text, struct error *err);
