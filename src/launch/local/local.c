/* The local launcher: one agent on this machine, as a child of the command. */
#include "base/machine.h"
#include "base/shell.h"
#include "launch/detached_lead_control.h"
#include "launch/launcher.h"

static bool discover(struct launch *launch, struct error *err)
{
    struct request *request = launch->request;
    const struct plan *plan = &request->plan;
    if (plan->hosts || plan->hostfile || plan_node_count(plan) > 1)
        return FAIL(err, "--on local tests only this machine, but %s asks for other nodes",
                    plan->hosts      ? "--hosts"
                    : plan->hostfile ? "--hostfile"
                                     : "--nodes");
    if (plan->slurm.exclude)
        return FAIL(err, "--exclude needs nodes to choose from; add --hosts or --nodes");
    AUTO_FREE char *name = machine_name();
    struct text plain = {0};
    text_add_plain(&plain, *name ? name : "localhost");
    *PUSH(&request->nodes) = text_take(&plain);
    return true;
}

static void start(struct launch *launch)
{
    struct remote_agent *agent = launch_add_agent(launch, "local", launch->request->nodes.at[0]);
    launch_announce_nodes(launch);
    connection_start_local(launch, agent);
    if (!agent->connection->open)
        launch_lose_agent(launch, agent, "launch-failed", connection_exit_reason(agent->connection));
}

static bool owns(const struct detached_handle *handle)
{
    return !handle->job && !handle->host;
}

static bool shell_words(const struct detached_handle *handle, const char *command, string_list *words,
                        struct error *err)
{
    words_add(words, "sh", "-c", command, NULL);
    return true;
}

static const struct detach_ops detach_ops = {
    .owns = owns,
    .get_status = detached_lead_get_status,
    .cancel = detached_lead_cancel,
    .remove = detached_lead_remove,
    .shell_words = shell_words,
};

const struct launcher local_launcher = {
    .name = "local",
    .is_local = true,
    .discover = discover,
    .start = start,
    .detach = &detach_ops,
};
