/* The task that reads a node's health. */
#include "agent/task.h"
#include "checks/doctor/check.h"
#include "lead/members.h"
#include "node/health.h"
#include "node/probe.h"

static bool read_health(struct task_context *context, const json_t *task, struct error *err)
{
    struct inventory node;
    shape_init(&inventory_shape, &node);
    probe_system(&node, json_get_text(task, "interface"));
    /* sysfs may lack a GPU that CUDA showed to the probe. */
    const json_t *addresses = json_object_get(task, "pci");
    for (size_t i = 0; i < json_array_size(addresses); i++)
        PUSH(&node.gpus)->pci = xstrdup(json_string_value(json_array_get(addresses, i)));
    health_read_system(&node);
    task_send_inventory(context, &node, (const char *[]){"nics", "health", NULL});
    context->bootstrap->announce(context->bootstrap, "asking the driver about the GPUs' health",
                                 json_number_value(json_object_get(task, "within_s")));
    if (json_get_bool(task, "gpus") && node.health.gpus.count) {
        health_read_gpus(&node);
        task_send_inventory(context, &node, (const char *[]){"health", NULL});
    }
    shape_clear(&inventory_shape, &node);
    return true;
}

/* A worker that stops without naming a cause was inside the driver. */
static void record_stop(struct lead *lead, const struct worker_stop *stop)
{
    AUTO_FREE char *detail = xformat("its worker %s", stop->detail);
    const char *cause = stop->cause                     ? "launch-failed"
                        : stop->kind == STOP_UNKILLABLE ? "worker-unkillable"
                                                        : "probe-failed";
    lead_record(lead, fact_worker_incident(lead->check, cause, stop->node, detail));
}

const struct task_type doctor_task = {"doctor", read_health, .record_stop = record_stop};
