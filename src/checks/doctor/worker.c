#include "checks/doctor/worker.h"

#include "lead/members.h"
#include "node/health.h"
#include "node/probe.h"

#define TASK(...) FIELD(struct doctor_task, __VA_ARGS__)
const struct shape doctor_task_shape = {
    .size = sizeof(struct doctor_task),
    .fields = SHAPE_FIELDS(TASK(gpus, BOOL), TASK(gpu_addresses, TEXT, .list = true), TASK(control_interface, TEXT),
                           TASK(timeout_s, REAL)),
};

/* It sends what the node's files show before it asks the driver, because the driver may hang. */
static void read_health(struct task_context *context, const struct doctor_task *task)
{
    struct inventory node;
    shape_init(&inventory_shape, &node);
    probe_system(&node, task->control_interface);
    /* sysfs may lack a GPU that CUDA showed to the probe. */
    EACH (address, &task->gpu_addresses)
        PUSH(&node.gpus)->pci = xstrdup(*address);
    health_read_system(&node);
    task_send_inventory(context, &node, (const char *[]){"nics", "health", NULL});
    context->bootstrap->announce(context->bootstrap, "asking the driver about the GPUs' health", task->timeout_s);
    if (task->gpus && node.health.gpus.count) {
        health_read_gpus(&node);
        task_send_inventory(context, &node, (const char *[]){"health", NULL});
    }
    shape_clear(&inventory_shape, &node);
}

static bool work(struct task_context *context, const json_t *description, struct error *err)
{
    struct doctor_task task;
    shape_init(&doctor_task_shape, &task);
    bool read = shape_read(&doctor_task_shape, &task, description, err);
    if (read)
        read_health(context, &task);
    shape_clear(&doctor_task_shape, &task);
    return read;
}

/* A worker that stops without naming a cause was in a call to the driver. */
static void record_stop(struct lead *lead, const struct worker_stop *stop)
{
    AUTO_FREE char *detail = xformat("the worker that reads the node's health %s", stop->detail);
    const char *cause = stop->cause                     ? "launch-failed"
                        : stop->kind == STOP_UNKILLABLE ? "worker-unkillable"
                                                        : "probe-failed";
    lead_record(lead, fact_worker_incident(lead->check, cause, stop->node, detail));
}

const struct task_type doctor_task_type = {"doctor", .work = work, .record_stop = record_stop};
