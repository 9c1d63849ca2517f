/* Judges what the driver reports about each GPU's health. */
#include <inttypes.h>

#include "checks/doctor/judge.h"

static void judge_gpu(struct judge *judge, const struct inventory *node, const struct gpu_health *gpu)
{
    const struct gpu *known = inventory_gpu_at(node, gpu->pci);
    const char *name = known ? known->name : gpu->pci;
    const struct request *request = &judge->facts->request;
    AUTO_TEXT errors = {0}, slowdowns = {0};
    /* In a container, the bus also shows the GPUs of other containers. */
    if (!known && node->gpus.count)
        return;
    if (gpu->uncorrected_errors > 0)
        text_add(&errors, "%" PRId64 " uncorrectable ECC error%s since the driver loaded", gpu->uncorrected_errors,
                 plural(gpu->uncorrected_errors));
    if (gpu->remap_failed > 0)
        text_add_item(&errors, ", and ", "a memory row that could not be remapped");
    if (gpu->remap_pending > 0)
        text_add_item(&errors, ", and ", "a memory row that needs a GPU reset to be remapped");
    if (errors.length)
        finding_add(judge, "gpu-memory-errors", node->name, name, "the GPU has %s (PCI %s)", errors.data, gpu->pci);
    /* The models that have a data sheet are made for data centres. A workstation's card may come with ECC off. */
    if (!gpu->ecc_enabled)
        finding_add(judge, "ecc-off", node->name, name, "ECC is off on this GPU (PCI %s)", gpu->pci)->status =
            known && catalog_data_sheet(judge->catalog, known->model) ? STATUS_FAIL : STATUS_WARN;
    EACH (slowdown, &gpu->slowdowns)
        text_add_item(&slowdowns, ", ", "%s", *slowdown);
    if (slowdowns.length)
        finding_add(judge, "gpu-throttled", node->name, name, "the GPU's clocks are throttled by %s (PCI %s)",
                    slowdowns.data, gpu->pci);
    /* In a full run, the checks that need the GPU report that it is busy. */
    if (gpu->users > 0 && request_is_read_only(request) && !request->plan.use_busy_gpus)
        finding_add(judge, "gpu-busy", node->name, name, "%" PRId64 " other process%s using this GPU", gpu->users,
                    gpu->users == 1 ? " is" : "es are")
            ->status = STATUS_WARN;
    doctor_judge_pcie_link(judge, node, name, &gpu->pcie, known, true, NAN);
}

/* Reports the GPUs that NVML gave no health data for. A GPU that CUDA does not show already has a finding. */
static void judge_unread_gpus(struct judge *judge, const struct inventory *node)
{
    AUTO_TEXT names = {0};
    const struct gpu *last = NULL;
    const char *reason = NULL;
    size_t count = 0;
    EACH (health, &node->health.gpus) {
        const struct gpu *gpu = health->unanswered ? inventory_gpu_at(node, health->pci) : NULL;
        if (!gpu)
            continue;
        text_add_item(&names, ", ", "%s", gpu->name);
        last = gpu;
        reason = health->unanswered;
        count++;
    }
    if (last)
        finding_add(judge, "gpu-health-unread", node->name, count == 1 ? last->name : NULL,
                    "ECC errors, remapped rows and throttling were not read for %s: %s", names.data, reason);
}

void doctor_judge_gpus(struct judge *judge, const struct inventory *node)
{
    EACH (gpu, &node->health.gpus)
        if (gpu->pci)
            judge_gpu(judge, node, gpu);
    judge_unread_gpus(judge, node);
}
