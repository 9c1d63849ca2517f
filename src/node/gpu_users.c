#include "node/gpu_users.h"

#include "gpu/gpu.h"

bool gpu_is_idle(const char *pci, struct error *err)
{
    unsigned users, pid;
    if (!gpu_vendor()->management->users(pci, &users, &pid, err) || !users)
        return true;
    return FAIL_AS(err, "gpu-busy", "%u other process%s using the GPU (pid %u), so the GPU was not tested", users,
                   users == 1 ? " is" : "es are", pid);
}
