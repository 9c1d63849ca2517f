/* This machine alone: one agent, as our own child. */
#include "base/machine.h"
#include "launch/launcher.h"

static bool discover(struct request *request, struct error *err)
{
    const struct plan *plan = &request->plan;
    if (plan->hosts || plan->hostfile || plan_node_count(plan) > 1)
        return FAIL(err, "--on local tests only this machine, and %s asks for others",
                    plan->hosts      ? "--hosts"
                    : plan->hostfile ? "--hostfile"
                                     : "--nodes");
    if (plan->slurm.exclude)
        return FAIL(err, "--exclude needs nodes to choose from, by --hosts or --nodes");
    AUTO_FREE char *name = machine_name();
    struct text plain = {0};
    text_add_plain(&plain, *name ? name : "localhost");
    *PUSH(&request->nodes) = text_take(&plain);
    return true;
}

static void start(struct launch *launch)
{
    struct seat *seat = launch_add_seat(launch, "local", launch->request->nodes.at[0]);
    launch_announce_nodes(launch);
    line_start_here(launch, seat);
    if (!seat->line->open)
        seat_lose(launch, seat, "launch-failed", line_last_words(seat->line));
}

const struct launcher local_launcher = {.name = "local", .discover = discover, .start = start};
