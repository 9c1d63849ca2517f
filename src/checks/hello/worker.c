/* The tasks that read what a node has. */
#include "agent/task.h"
#include "checks/hello/check.h"
#include "checks/hello/worker_reach.h"
#include "lead/members.h"
#include "node/platform_env.h"
#include "node/probe.h"

static void send_inventory(struct task_context *context, const struct inventory *node)
{
    context->events.on_fact(context->events.owner, fact_create(FACT_NODE, shape_write(&inventory_shape, node)));
}

/* In two steps, so that what sysfs and the network say is known even if the driver hangs. */
static bool probe(struct task_context *context, const json_t *task, struct error *err)
{
    struct inventory node;
    struct conn_params terms;
    shape_init(&inventory_shape, &node);
    conn_params_read(&terms, task);
    node.name = xstrdup(context->bootstrap->node);
    probe_system(&node, json_get_text(task, "interface"));
    reach_peers(&terms, json_object_get(task, "peers"), &node);
    send_inventory(context, &node);
    context->bootstrap->announce(context->bootstrap, "asking the driver about the GPUs",
                                 json_number_value(json_object_get(task, "within_s")));
    if (json_get_bool(task, "gpus"))
        probe_gpus(&node);
    if (json_get_bool(task, "fabric"))
        probe_fabric(&node);
    node.probed = true;
    send_inventory(context, &node);
    shape_clear(&inventory_shape, &node);
    return true;
}

static bool resolve_profile(struct task_context *context, const json_t *task, struct error *err)
{
    struct inventory node;
    struct platform platform;
    struct error ignored; /* the lead wrote it */
    shape_init(&inventory_shape, &node);
    shape_init(&platform_shape, &platform);
    shape_read(&platform_shape, &platform, task, &ignored);
    profile_resolve(&platform, json_number_value(json_object_get(task, "within_s")), &node);
    task_send_inventory(context, &node, (const char *[]){"profile", "profile_problem", NULL});
    platform_free(&platform);
    shape_clear(&inventory_shape, &node);
    return true;
}

static void record_probe_stop(struct lead *lead, const struct worker_stop *stop)
{
    AUTO_FREE char *detail = xformat("the probe %s", stop->detail);
    struct problem problem = {.cause = stop->kind == STOP_UNKILLABLE ? "worker-unkillable"
                                       : stop->cause                 ? stop->cause
                                                                     : "probe-failed",
                              .detail = stop->kind == STOP_UNKILLABLE ? stop->detail : detail};
    lead_record(lead, fact_create(FACT_NODE, json_pack("{so so}", "name", json_text(stop->node), "probe_problem",
                                                       shape_write(&problem_shape, &problem))));
}

const struct task_type probe_task = {"probe", probe, record_probe_stop, .allowed_with_weak_secret = true};
const struct task_type profile_task = {"profile", resolve_profile, .without_platform_env = true};
