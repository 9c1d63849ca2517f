/* libfabric. Its API is inline functions over tables, so its own headers serve, and only these calls are loaded. */
#pragma once

#include <limits.h>
#include <rdma/fabric.h>

#include "dl/library.h"

/* The API that we ask for: that of the oldest libfabric that we support. */
#define FABRIC_API FI_VERSION(1, 11)

struct fabric {
    __typeof__(fi_version) *fi_version;
    __typeof__(fi_getinfo) *fi_getinfo;
    __typeof__(fi_dupinfo) *fi_dupinfo;
    __typeof__(fi_freeinfo) *fi_freeinfo;
    __typeof__(fi_fabric) *fi_fabric;
    const char *(*fi_strerror)(int);
    char path[PATH_MAX];
};

/* Loads it, once, which takes a noticeable time: only workers should. Call it before starting threads. */
const struct fabric *fabric_load(struct error *err);
/* True unless `code` is negative; otherwise an error that names `call`. */
bool fabric_ok(long code, const char *call, struct error *err);
#define FABRIC(err, call, ...) fabric_ok(call(__VA_ARGS__), #call, (err))
