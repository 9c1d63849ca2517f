#include "checks/fans/check.h"

#include "report/dry_run.h"
#include "signoff/merge_measurements.h"

static void estimate(struct dry_run *dry_run)
{
    dry_run_add_step(dry_run, 1, "read the speed of each node's fan");
}

/* A retest that leaves this check out must not erase the earlier reading from the sign-off. */
static void keep_inventory(struct inventory *now, struct inventory *before)
{
    if (now->fan_rpm == UNKNOWN)
        SWAP(now->fan_rpm, before->fan_rpm);
}

const struct check fans_check = {
    .name = "fans",
    .flags = CHECK_NEEDS_NO_PEERS,
    .estimate = estimate,
    .run = fans_run,
    .tasks = TASK_TYPES(&fans_task_type),
    .judge = fans_judge,
    .list_tests = fans_list_tests,
    .summarize = fans_summarize,
    .section = fans_section,
    .keep_inventory = keep_inventory,
};
