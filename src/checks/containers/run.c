#include "checks/containers/check.h"
#include "lead/jobs.h"

bool containers_run(struct lead *lead)
{
    const struct request *request = &lead->facts.request;
    for (size_t member = 0; member < lead->members.count; member++) {
        const struct inventory *node = lead_usable_node(lead, member);
        if (!node)
            continue;
        json_t *task = json_pack("{s{so sb sb sf}}", "containers", "image", json_text(request->plan.image), "gpus",
                                 lead->backend == BACKEND_NCCL, "inside_pyxis",
                                 request->plan.image && streq(request->launcher, "slurm"), "silence_s",
                                 request->plan.hang_timeout_s);
        PUSH(&jobs_add(lead, task, "starting containers", 0)->processes)->member = member;
    }
    bool asked = lead->jobs.count, found = false;
    if (!jobs_run(lead))
        return false;
    EACH (node, &lead->facts.nodes)
        found |= node->containers.count > 0;
    if (asked && !found)
        lead->skipped = "no node has enroot, Docker, Podman or Apptainer";
    return true;
}
