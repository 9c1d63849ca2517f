/* The part of the API of NCCL 2.18 and later that we use. The vendor's `load_ccl` decides which library provides it.
 * tests/system/test_vendor.py compares this with the real nccl.h. */
#pragma once

#include "gpu/gpu.h"

typedef struct ncclComm *nccl_comm;

/* The test of the signatures puts NCCL's own types in place of these three, and compares the layouts separately. */
#ifndef NCCL_ID
#define NCCL_ID struct nccl_id
#define NCCL_CONFIG struct nccl_config
#define NCCL_WINDOW void *
#endif

/* The stand-in and that test name the vendor's own stream type here. */
#ifndef NCCL_STREAM
#define NCCL_STREAM struct gpu_stream *
#endif

struct nccl_id {
    char bytes[128];
};

#define NCCL_CONFIG_MAGIC 0xcafebeef

/* The layout of NCCL 2.28. An older NCCL reads only the fields that it knows, and a newer one treats its further fields
 * as unset. */
struct nccl_config {
    size_t size;
    unsigned magic, version;
    int blocking, cgaClusterSize, minCTAs, maxCTAs;
    const char *netName;
    int splitShare, trafficClass;
    const char *commName;
    int collnetEnable, CTAPolicy, shrinkShare, nvlsCTAs, nChannelsPerNetPeer, nvlinkCentricSched;
};

/* Data types and built-in operations have the values of `enum datatype` and `enum redop`. */
#define NCCL_CONSTANTS(X)                              \
    X(NCCL_OK, ncclSuccess, 0)                         \
    X(NCCL_REMOTE_ERROR, ncclRemoteError, 6)           \
    X(NCCL_IN_PROGRESS, ncclInProgress, 7)             \
    X(NCCL_SCALAR_ON_HOST, ncclScalarHostImmediate, 1) \
    X(NCCL_UNSET, NCCL_CONFIG_UNDEF_INT, INT_MIN)

#define NCCL_NEWER_CONSTANTS(X) X(NCCL_WINDOW_SYMMETRIC, NCCL_WIN_COLL_SYMMETRIC, 1)

#define NCCL_CALLS(X)                                                                                          \
    X(unsigned, ncclGetVersion, (int *))                                                                       \
    X(const char *, ncclGetErrorString, (unsigned))                                                            \
    X(const char *, ncclGetLastError, (nccl_comm))                                                             \
    X(unsigned, ncclGetUniqueId, (NCCL_ID *))                                                                  \
    X(unsigned, ncclCommInitRankConfig, (nccl_comm *, int, NCCL_ID, int, NCCL_CONFIG *))                       \
    X(unsigned, ncclCommGetAsyncError, (nccl_comm, unsigned *))                                                \
    X(unsigned, ncclCommAbort, (nccl_comm))                                                                    \
    X(unsigned, ncclCommDestroy, (nccl_comm))                                                                  \
    X(unsigned, ncclGroupStart, (void))                                                                        \
    X(unsigned, ncclGroupEnd, (void))                                                                          \
    X(unsigned, ncclRedOpCreatePreMulSum, (unsigned *, void *, unsigned, unsigned, nccl_comm))                 \
    X(unsigned, ncclRedOpDestroy, (unsigned, nccl_comm))                                                       \
    X(unsigned, ncclAllReduce, (const void *, void *, size_t, unsigned, unsigned, nccl_comm, NCCL_STREAM))     \
    X(unsigned, ncclReduceScatter, (const void *, void *, size_t, unsigned, unsigned, nccl_comm, NCCL_STREAM)) \
    X(unsigned, ncclReduce, (const void *, void *, size_t, unsigned, unsigned, int, nccl_comm, NCCL_STREAM))   \
    X(unsigned, ncclAllGather, (const void *, void *, size_t, unsigned, nccl_comm, NCCL_STREAM))               \
    X(unsigned, ncclBroadcast, (const void *, void *, size_t, unsigned, int, nccl_comm, NCCL_STREAM))          \
    X(unsigned, ncclSend, (const void *, size_t, unsigned, int, nccl_comm, NCCL_STREAM))                       \
    X(unsigned, ncclRecv, (void *, size_t, unsigned, int, nccl_comm, NCCL_STREAM))

#define NCCL_2_19_CALLS(X)                                              \
    X(unsigned, ncclMemAlloc, (void **, size_t))                        \
    X(unsigned, ncclMemFree, (void *))                                  \
    X(unsigned, ncclCommRegister, (nccl_comm, void *, size_t, void **)) \
    X(unsigned, ncclCommDeregister, (nccl_comm, void *))

#define NCCL_2_27_CALLS(X)                                                               \
    X(unsigned, ncclCommWindowRegister, (nccl_comm, void *, size_t, NCCL_WINDOW *, int)) \
    X(unsigned, ncclCommWindowDeregister, (nccl_comm, NCCL_WINDOW))

#define NCCL_2_28_CALLS(X)                                                                         \
    X(unsigned, ncclAlltoAll, (const void *, void *, size_t, unsigned, nccl_comm, NCCL_STREAM))    \
    X(unsigned, ncclGather, (const void *, void *, size_t, unsigned, int, nccl_comm, NCCL_STREAM)) \
    X(unsigned, ncclScatter, (const void *, void *, size_t, unsigned, int, nccl_comm, NCCL_STREAM))

#define NCCL_NEWER_CALLS(X) NCCL_2_19_CALLS(X) NCCL_2_27_CALLS(X) NCCL_2_28_CALLS(X)

enum { NCCL_CONSTANTS(LIBRARY_CONSTANT) NCCL_NEWER_CONSTANTS(LIBRARY_CONSTANT) };

struct nccl {
    NCCL_CALLS(LIBRARY_POINTER)
    NCCL_NEWER_CALLS(LIBRARY_POINTER)
    int version;
    char path[PATH_MAX];
};

/* Loads the library, once. Call it before starting threads. NULL with an error if the library is missing or too old. */
const struct nccl *nccl_load(struct error *err);
/* A configuration that leaves every setting at NCCL's default. */
struct nccl_config nccl_default_config(void);
/* True for success. Otherwise the error names `call` and includes NCCL's last error message. */
bool nccl_ok(unsigned code, const char *call, struct error *err);
#define NCCL(nccl, err, call, ...) nccl_ok((nccl)->call(__VA_ARGS__), #call, (err))
