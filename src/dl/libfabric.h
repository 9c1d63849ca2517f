/* Loads libfabric. Most of its API is inline functions in its own headers, so only these few calls have to be looked
 * up. */
#pragma once

#include <limits.h>
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "dl/library.h"

/* The API version that we ask for, which is that of the oldest libfabric that we support. */
#define FABRIC_API FI_VERSION(1, 11)

#define FABRIC_CALLS(X) X(fi_version) X(fi_getinfo) X(fi_dupinfo) X(fi_freeinfo) X(fi_fabric) X(fi_strerror)

/* Each pointer takes its type from libfabric's header. */
#define FABRIC_POINTER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */

struct fabric {
    FABRIC_CALLS(FABRIC_POINTER)
    char path[PATH_MAX];
};

/* Loads the library, once. That is slow, so only workers should do it. Call it before starting threads. */
const struct fabric *fabric_load(struct error *err);
/* True unless `code` is negative; otherwise an error that names `call`. */
bool fabric_ok(long code, const char *call, struct error *err);
#define FABRIC(err, call, ...) fabric_ok(call(__VA_ARGS__), #call, (err))
