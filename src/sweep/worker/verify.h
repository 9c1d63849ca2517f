/* Filling a rank's buffers before a checked operation, and counting its wrong elements afterwards. */
#pragma once

#include "backend/backend.h"
#include "sweep/worker/pattern.h"

/* One period of each pattern. It is stored twice in a row, so that a whole period can be read from any offset. */
struct verifier {
    const struct backend *backend;
    struct pattern pattern;
    char *input, *expected;
    char *unwritten; /* differs from `expected` in every element */
};

/* For `call`'s rank, collective, type and operation. */
void verifier_init(struct verifier *verifier, const struct backend *backend, const struct call *call);
void verifier_free(struct verifier *verifier);
/* Each `round` gives different data, so that an earlier result is not accepted for this one. All ranks must pass the
 * same round. */
bool verifier_fill(const struct verifier *verifier, const struct call *call, int64_t round, struct error *err);
bool verifier_count(const struct verifier *verifier, const struct call *call, int64_t round, int64_t *wrong,
                    struct error *err);
