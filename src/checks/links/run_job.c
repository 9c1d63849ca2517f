/* Adds a job of link workers, with the timeouts that suit its back end. */
#include "checks/links/run.h"

#define START_S 60
/* A working link answers within microseconds. NCCL connects on first use, which takes seconds on a large node. */
#define HOST_TIMEOUT_S 4
#define NCCL_TIMEOUT_S 30

struct job *link_job_add(struct lead *lead, struct link_task *task, json_t *reports)
{
    const struct plan *plan = &lead->facts.request.plan;
    task->use_busy_gpus = plan->use_busy_gpus;
    task->timeout_s = fmin(task->backend == BACKEND_HOST ? HOST_TIMEOUT_S : NCCL_TIMEOUT_S, plan->hang_timeout_s);
    struct job *job =
        jobs_add(lead, json_pack("{so}", "link", shape_write(&link_task_shape, task)), "starting", START_S);
    job->reports = reports;
    return job;
}
