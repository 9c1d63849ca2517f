#include "checks/doctor/check.h"

#include "checks/doctor/worker.h"
#include "judge/table.h"
#include "report/dry_run.h"
#include "signoff/merge_measurements.h"

static void estimate(struct dry_run *dry_run)
{
    dry_run_add_step(dry_run, 1, "read each node's health, and check that NCCL's settings match its hardware");
}

static void list_tests(struct table *table)
{
    EACH (node, &table->result->nodes)
        if (node->health.examined)
            table_add_inspection(table, node->name, &doctor_check, "the health check", true)->health = &node->health;
}

static void keep_inventory(struct inventory *now, struct inventory *before)
{
    if (!now->health.examined)
        SWAP(now->health, before->health);
}

const struct check doctor_check = {
    .name = "doctor",
    .flags = CHECK_READS_ONLY,
    .devices = ALL_GPUS | ALL_NICS,
    .estimate = estimate,
    .run = doctor_run,
    .tasks = TASK_TYPES(&doctor_task_type),
    .judge = doctor_judge,
    .list_tests = list_tests,
    .summarize = doctor_summarize,
    .keep_inventory = keep_inventory,
};
