#include "dl/verbs.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"

static struct verbs {
    VERBS_CALLS(LIBRARY_POINTER)
    char path[PATH_MAX];
} verbs;

static bool load(struct error *err)
{
    typedef struct verbs library_table;
    static const struct library_call calls[] = {VERBS_CALLS(LIBRARY_NEEDED){0}};
    static const struct library_search search = {"libibverbs.so.1", "SHAKEDOWN_LIBIBVERBS", NULL, NULL,
                                                 "rdma-driver-missing"};
    static bool ready;
    ready = ready || library_load(&search, calls, &verbs, verbs.path, sizeof verbs.path, err);
    return ready;
}

static bool try_listed(struct ibv_device **devices, const char *name, struct error *err)
{
    while (devices && *devices && !streq(verbs.ibv_get_device_name(*devices), name))
        devices++;
    if (!devices || !*devices)
        return FAIL_AS(err, "rdma-driver-missing", "libibverbs has no provider for it");
    struct ibv_context *context = verbs.ibv_open_device(*devices);
    if (!context)
        return FAIL_AS(err, "rdma-driver-missing", "ibv_open_device failed: %s", strerror(errno));
    verbs.ibv_close_device(context);
    return true;
}

bool verbs_try_device(const char *name, struct error *err)
{
    if (!load(err))
        return false;
    struct ibv_device **devices = verbs.ibv_get_device_list(NULL);
    bool opened = try_listed(devices, name, err);
    if (devices)
        verbs.ibv_free_device_list(devices);
    return opened;
}
