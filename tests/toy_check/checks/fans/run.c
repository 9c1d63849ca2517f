/* The lead's step: one worker on each usable node. */
#include "agent/task.h"
#include "checks/fans/check.h"
#include "lead/jobs.h"

bool fans_run(struct lead *lead)
{
    for (size_t member = 0; member < lead->members.count; member++) {
        if (!lead_usable_node(lead, member))
            continue;
        json_t *task = json_pack("{s{}}", fans_task_type.name);
        struct job *job = jobs_add(lead, task, "reading the fan's speed", lead->facts.request.plan.hang_timeout_s);
        PUSH(&job->processes)->member = member;
    }
    return jobs_run(lead);
}
