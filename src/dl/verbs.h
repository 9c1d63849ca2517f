/* The part of libibverbs that tests whether a device opens. tests/system/test_vendor.py compares this with the real
 * verbs.h. */
#pragma once

#include "dl/library.h"

struct ibv_device;
struct ibv_context;

#define VERBS_CALLS(X)                                              \
    X(struct ibv_device **, ibv_get_device_list, (int *))           \
    X(void, ibv_free_device_list, (struct ibv_device **))           \
    X(const char *, ibv_get_device_name, (struct ibv_device *))     \
    X(struct ibv_context *, ibv_open_device, (struct ibv_device *)) \
    X(int, ibv_close_device, (struct ibv_context *))

/* Opens the device and closes it again, as NCCL and libfabric would. False with an error that has a cause. */
bool verbs_try_device(const char *name, struct error *err);
