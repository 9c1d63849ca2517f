/* Reads the GPUs' health from the management library or, for a copy of a node's files, from the driver's files. */
#include "base/file.h"
#include "base/text.h"
#include "gpu/gpu.h"
#include "node/health.h"
#include "node/probe.h"

void health_read_gpus(struct inventory *node)
{
    const struct gpu_ops *vendor = gpu_vendor();
    struct error err;
    size_t answered = 0;
    EACH (gpu, &node->health.gpus) {
        struct gpu_health_reading found;
        unsigned users, pid;
        if (!vendor->management->read_health(gpu->pci, &found, &err)) {
            gpu->unanswered = xstrdup(err.message);
            continue;
        }
        answered++;
        gpu->vbios = *found.vbios ? xstrdup(found.vbios) : NULL;
        gpu->serial = *found.serial ? xstrdup(found.serial) : NULL;
        gpu->uuid = *found.uuid ? xstrdup(found.uuid) : NULL;
        gpu->ecc_enabled = found.ecc_enabled;
        gpu->uncorrected_errors = found.uncorrected_errors;
        gpu->remap_pending = found.remap_pending;
        gpu->remap_failed = found.remap_failed;
        for (const char *const *name = found.slowdowns; *name; name++)
            strings_add(&gpu->slowdowns, *name);
        gpu->users = vendor->management->users(gpu->pci, &users, &pid, &err) ? (int64_t)users : UNKNOWN;
    }
    if (node->health.gpus.count && !answered)
        health_add_unread(&node->health, SOURCE_NVML, "ECC, remapped rows and throttling (%s); `%s -q` shows them",
                          err.message, vendor->smi_program);
}

void health_read_driver_files(struct inventory *node)
{
    const struct gpu_ops *vendor = gpu_vendor();
    const struct gpu_driver_files *driver = vendor->driver;
    AUTO(strings_free) string_list listed = {0};
    node->driver = health_find_in_file(driver->version_file, driver->version_pattern);
    bool has_list = system_folder_list(driver->gpus_folder, &listed);
    EACH (address, has_list ? &listed : &node->pci_gpus) {
        AUTO_FREE char *path = xformat("%s/%s/%s", driver->gpus_folder, *address, driver->gpu_file);
        struct gpu gpu = {.name = xformat("gpu%zu", node->gpus.count),
                          .model = health_find_in_file(path, driver->model_pattern),
                          .uuid = health_find_in_file(path, driver->uuid_pattern),
                          .pci = xstrdup(*address),
                          .memory_bytes = UNKNOWN,
                          .capability = UNKNOWN,
                          .pci_path = probe_pci_path(*address),
                          .link_gbs = NAN,
                          .host_link_gbs = NAN,
                          .nvlinks_up = UNKNOWN};
        /* The files do not show a chip-to-chip link, so the model has to tell. */
        gpu.c2c = gpu.model && contains_any(gpu.model, driver->c2c_models);
        *PUSH(&node->gpus) = gpu;
    }
    if (node->gpus.count && !node->driver)
        health_add_unread(&node->health, SOURCE_DRIVER_FILES,
                          "whether the driver is loaded, as the copy has no %s; `%s` shows it",
                          driver->version_file + 1, vendor->smi_program);
    if (node->gpus.count)
        health_add_unread(&node->health, SOURCE_NVML,
                          "what only the driver can say, such as ECC and NVLinks; `shakedown doctor "
                          "--capture FILE` on the node saves that too");
}
