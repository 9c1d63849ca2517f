/* Each node's health and settings. A node whose driver is broken is the likeliest to have something to show. */
#include "checks/doctor/check.h"
#include "lead/jobs.h"

bool doctor_run(struct lead *lead)
{
    const struct plan *plan = &lead->facts.request.plan;
    EACH (member, &lead->members) {
        const struct inventory *node = facts_node(&lead->facts, member->node);
        if (member->presence != MEMBER_PRESENT || member->local || member->retired || !node)
            continue;
        json_t *addresses = json_array();
        EACH (gpu, &node->gpus)
            json_array_append_new(addresses, json_text(gpu->pci));
        /* A driver that has hung once is not asked again. */
        json_t *task = json_pack("{s{sb so ss? sf}}", "doctor", "gpus",
                                 plan->backend != BACKEND_HOST && !node->probe_problem.cause, "pci", addresses,
                                 "interface", plan->control_interface, "within_s", plan->hang_timeout_s);
        struct job *job = jobs_add(lead, task, "examining the node", plan->hang_timeout_s + plan->node_timeout_s);
        PUSH(&job->processes)->member = (size_t)(member - lead->members.at);
    }
    return jobs_run(lead);
}
