#include "node/probe.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/machine.h"
#include "base/text.h"
#include "dl/libfabric.h"
#include "gpu/nvidia/nccl.h"
#include "gpu/nvidia/nvml.h"
#include "node/health.h"

void probe_fabric(struct inventory *node)
{
    struct error err;
    if (!fabric_load(&err))
        problem_set(&node->fabric_problem, err.cause, err.message);
}

void probe_system(struct inventory *node, const char *control_interface)
{
    health_read_machine(&node->health);
    health_read_settings(&node->health);
    probe_nics(node, control_interface);
    probe_gpu_access(node);
    node->cpus = machine_cpus();
    node->free_memory_bytes = machine_free_bytes();
    probe_bus(node);

    const char *cuda = getenv("CUDA_VISIBLE_DEVICES"), *container = getenv("NVIDIA_VISIBLE_DEVICES");
    if (cuda)
        node->gpus_limited_by = xformat("CUDA_VISIBLE_DEVICES=%s", cuda);
    else if (container && !streq(container, "all"))
        node->gpus_limited_by = xformat("NVIDIA_VISIBLE_DEVICES=%s", container);
}

char *probe_gpu_name(const char *pci, int64_t ordinal)
{
    struct error ignored;
    unsigned index;
    return xformat("gpu%" PRId64, nvml_gpu_index(pci, &index, &ignored) ? (int64_t)index : ordinal);
}

static bool read_gpu(const struct cuda *cuda, int ordinal, struct inventory *node, struct error *err)
{
    struct cuda_device found;
    int major, minor;
    size_t bytes;
    if (!cuda_describe(ordinal, &found, err) || !CUDA(cuda, err, cuDeviceTotalMem_v2, &bytes, found.handle) ||
        !CUDA(cuda, err, cuDeviceGetAttribute, &major, CUDA_CAPABILITY_MAJOR, found.handle) ||
        !CUDA(cuda, err, cuDeviceGetAttribute, &minor, CUDA_CAPABILITY_MINOR, found.handle))
        return FAIL_IN(err, "CUDA device %d", ordinal);
    struct nvml_modes modes = nvml_gpu_modes(found.pci);
    char *path = probe_pci_path(found.pci);
    *PUSH(&node->gpus) = (struct gpu){.name = probe_gpu_name(found.pci, ordinal),
                                      .model = xstrdup(found.model),
                                      .uuid = cuda_uuid(&found),
                                      .pci = xstrdup(found.pci),
                                      .memory_bytes = (int64_t)bytes,
                                      .capability = 10 * (int64_t)major + minor,
                                      .pci_path = path,
                                      .link_gbs = probe_link_gbs(found.pci),
                                      .host_link_gbs = probe_host_link_gbs(path),
                                      .nvlinks_up = nvml_nvlinks_up(found.pci),
                                      .virtual = modes.virtual,
                                      .c2c = modes.c2c};
    return true;
}

static bool read_gpus(struct inventory *node, struct error *err)
{
    const struct cuda *cuda = cuda_load(err);
    int version, count;
    if (!cuda || !CUDA(cuda, err, cuDriverGetVersion, &version) || !CUDA(cuda, err, cuDeviceGetCount, &count))
        return false;
    node->cuda_version = version;
    for (int ordinal = 0; ordinal < count; ordinal++)
        if (!read_gpu(cuda, ordinal, node, err))
            return false;
    return count || FAIL_AS(err, "gpu-missing", "CUDA shows no GPU");
}

void probe_gpus(struct inventory *node)
{
    struct error err;
    AUTO(strings_free) string_list addresses = {0};
    bool has_cuda = read_gpus(node, &err);
    inventory_gpu_addresses(node, &addresses);
    EACH (address, &addresses)
        if (nvml_gpu_modes(*address).mig)
            strings_add(&node->mig_gpus, *address);
    if (!has_cuda) {
        problem_set(&node->cuda_problem, err.cause, err.message);
        /* Slurm closes the GPUs to a job that did not ask for any, and sets no variable to show it. */
        if (streq(err.cause, "gpu-missing") && !node->gpus_limited_by && getenv("SLURM_JOB_ID"))
            node->gpus_limited_by = xstrdup("a Slurm job that was given no GPU");
        return;
    }
    node->driver = nvml_driver_version(&err);
    if (!node->driver)
        *PUSH(&node->unread) = xformat("the driver's version, and whether a GPU is in use: %s", err.message);
    const struct nccl *nccl = nccl_load(&err);
    if (!nccl) {
        problem_set(&node->nccl_problem, err.cause, err.message);
        return;
    }
    node->nccl_version = nccl->version;
    node->nccl_path = xstrdup(nccl->path);
}
