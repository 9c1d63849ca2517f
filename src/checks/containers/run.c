/* The lead's step for containers: try the container runtimes of every usable node at once. */
#include "checks/containers/check.h"
#include "checks/containers/worker.h"
#include "lead/jobs.h"

bool containers_run(struct lead *lead)
{
    const struct request *request = &lead->facts.request;
    struct containers_task task = {.image = request->plan.image,
                                   .gpus = lead->backend == BACKEND_NCCL,
                                   .inside_pyxis = request->plan.image && streq(request->launcher, "slurm"),
                                   .silence_s = request->plan.hang_timeout_s};
    AUTO_JSON *description = json_pack("{so}", containers_task_type.name, shape_write(&containers_task_shape, &task));
    for (size_t member = 0; member < lead->members.count; member++)
        if (lead_usable_node(lead, member))
            PUSH(&jobs_add(lead, json_incref(description), "starting containers", 0)->processes)->member = member;
    bool tried = lead->jobs.count, found = false;
    if (!jobs_run(lead))
        return false;
    EACH (node, &lead->facts.nodes)
        found |= node->containers.count > 0;
    if (tried && !found)
        lead->skipped = "no node has enroot, Docker, Podman or Apptainer";
    return true;
}
