/* The lead's step for doctor: read the health of every node. This includes nodes whose driver is broken, because they
 * are the most likely to show a fault. */
#include "checks/doctor/check.h"
#include "checks/doctor/worker.h"
#include "lead/jobs.h"

bool doctor_run(struct lead *lead)
{
    const struct plan *plan = &lead->facts.request.plan;
    EACH (member, &lead->members) {
        const struct inventory *node = facts_node(&lead->facts, member->node);
        if (member->presence != MEMBER_PRESENT || member->local || member->excluded || !node)
            continue;
        /* A driver that has hung once is not asked again. */
        struct doctor_task task = {.gpus = plan->backend != BACKEND_HOST && !node->probe_problem.cause,
                                   .control_interface = plan->control_interface,
                                   .timeout_s = plan->hang_timeout_s};
        EACH (gpu, &node->gpus)
            if (gpu->pci)
                *PUSH(&task.gpu_addresses) = gpu->pci;
        json_t *description = json_pack("{so}", doctor_task_type.name, shape_write(&doctor_task_shape, &task));
        list_free(&task.gpu_addresses);
        struct job *job =
            jobs_add(lead, description, "reading the node's health", plan->hang_timeout_s + plan->node_timeout_s);
        PUSH(&job->processes)->member = (size_t)(member - lead->members.at);
    }
    return jobs_run(lead);
}
