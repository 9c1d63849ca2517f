/* The list of supported GPU vendors. */
#include "base/file.h"
#include "gpu/gpu.h"
#include "gpu/nvidia/ops.h"

static const struct gpu_ops *const vendors[] = {
    &nvidia_ops,
};

const struct gpu_ops *gpu_vendor(void)
{
    for (size_t i = 0; i < COUNT_OF(vendors); i++) {
        AUTO_FREE char *folder = system_path_resolve(vendors[i]->driver->folder);
        if (folder)
            return vendors[i];
    }
    return vendors[0];
}

const struct gpu_ops *gpu_vendor_with_pci_id(long pci_vendor)
{
    for (size_t i = 0; i < COUNT_OF(vendors); i++)
        if (vendors[i]->pci_vendor == pci_vendor)
            return vendors[i];
    return NULL;
}
