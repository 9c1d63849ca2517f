#include "gpu/nvidia/nccl.h"

#include <stdlib.h>
#include <string.h>

#include "model/sweep_support.h"

static struct nccl nccl;

static const char *cause_of(unsigned code, const char *last_error)
{
    if (code == NCCL_REMOTE_ERROR)
        return "peer-lost";
    if (strstr(last_error, "out of memory") || strstr(last_error, "Failed to CUDA calloc"))
        return "out-of-memory";
    if (strstr(last_error, "driver version is insufficient"))
        return "driver-mismatch";
    if (strstr(last_error, "Duplicate GPU detected"))
        return "duplicate-gpu";
    return "collective-failed";
}

bool nccl_ok(unsigned code, const char *call, struct error *err)
{
    if (code == NCCL_OK)
        return true;
    const char *last_error = nccl.ncclGetLastError(NULL);
    last_error = last_error ? last_error : "";
    return FAIL_AS(err, cause_of(code, last_error), "%s failed: %s%s%s", call, nccl.ncclGetErrorString(code),
                   *last_error ? "; NCCL's last error: " : "", last_error);
}

struct nccl_config nccl_default_config(void)
{
    return (struct nccl_config){
        .size = sizeof(struct nccl_config),
        .magic = NCCL_CONFIG_MAGIC,
        .version = 22800,
        .blocking = NCCL_UNSET,
        .cgaClusterSize = NCCL_UNSET,
        .minCTAs = NCCL_UNSET,
        .maxCTAs = NCCL_UNSET,
        .splitShare = NCCL_UNSET,
        .trafficClass = NCCL_UNSET,
        .collnetEnable = NCCL_UNSET,
        .CTAPolicy = NCCL_UNSET,
        .shrinkShare = NCCL_UNSET,
        .nvlsCTAs = NCCL_UNSET,
        .nChannelsPerNetPeer = NCCL_UNSET,
        .nvlinkCentricSched = NCCL_UNSET,
    };
}

static bool load(struct error *err)
{
#define NEEDED(result, name, parameters) {#name, offsetof(struct nccl, name), false},
#define OPTIONAL(result, name, parameters) {#name, offsetof(struct nccl, name), true},
    static const struct library_call calls[] = {NCCL_CALLS(NEEDED) NCCL_NEWER_CALLS(OPTIONAL){0}};
    AUTO_FREE char *home = xformat("%s/lib", getenv("NCCL_HOME") ? getenv("NCCL_HOME") : "/opt/nccl/build");
    const char *const also[] = {home, "/usr/local/cuda/lib64", "/usr/local/cuda/lib", "/usr/local/nvidia/lib64", NULL};
    const struct library_search search = {"libnccl.so.2", "SHAKEDOWN_LIBNCCL", "nvidia/nccl/lib", also, "nccl-missing"};
    if (!library_load(&search, calls, &nccl, nccl.path, sizeof nccl.path, err) ||
        !NCCL(&nccl, err, ncclGetVersion, &nccl.version))
        return false;
    AUTO_FREE char *version = nccl_version_text(nccl.version);
    return nccl.version >= OLDEST_NCCL ||
           FAIL_AS(err, "nccl-missing", "%s is NCCL %s, and 2.18 or later is needed", nccl.path, version);
}

const struct nccl *nccl_load(struct error *err)
{
    static bool ready;
    ready = ready || load(err);
    return ready ? &nccl : NULL;
}
