#include "node/gpu_users.h"

#include "gpu/nvidia/nvml.h"

bool gpu_is_idle(const char *pci, struct error *err)
{
    unsigned users, pid;
    if (!nvml_gpu_users(pci, &users, &pid, err) || !users)
        return true;
    return FAIL_AS(err, "gpu-busy", "%u other process%s on it (pid %u), so it got no load", users,
                   users == 1 ? " computes" : "es compute", pid);
}
