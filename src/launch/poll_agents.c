#include "launch/poll_agents.h"

#include <sodium.h>

#include "launch/launcher.h"

/* How many node timeouts to wait for another run to release the nodes. */
enum { BUSY_TIMEOUTS = 2 };

static bool is_awaited(const struct remote_agent *agent)
{
    return agent->state != AGENT_LOST && !agent->reply && !agent->got_sigterm && agent->connection->open;
}

struct reply_counts {
    size_t all, busy, lead_is_alive;
};

static struct reply_counts count_replies(const struct launch *launch)
{
    struct reply_counts counts = {0};
    EACH (agent, &launch->agents) {
        if (agent->state == AGENT_LOST || !agent->reply)
            continue;
        counts.all++;
        counts.busy += agent->reply->poll_reply.busy;
        counts.lead_is_alive += agent->reply->poll_reply.lead_is_alive;
    }
    return counts;
}

/* `silent` is the lead that timed out, or NULL. Wait for it only if no other agent has replied, or one reports that the
 * lead is alive. */
static void poll_and_wait(struct launch *launch, bool exclusive, const struct remote_agent *silent, double timeout_s)
{
    const struct plan *plan = &launch->request->plan;
    struct secret_text secret = conn_params_secret(&launch->params);
    EACH (agent, &launch->agents)
        message_keep(&agent->reply, NULL);
    connections_broadcast(launch, MESSAGE(POLL, .poll = {.epoch = launch->epoch,
                                                         .secret = secret.hex,
                                                         .silence_s = launch->params.silence_s,
                                                         .ports = plan->ports,
                                                         .interface = plan->control_interface,
                                                         .listen = launch->agents.count > 1,
                                                         .exclusive = exclusive,
                                                         .weak_secret = launch->weak_secret}));
    for (double until_s = launch->now_s + timeout_s; !launch->stopping && launch->now_s < until_s;
         launch_turn(launch)) {
        bool waiting = false;
        EACH (agent, &launch->agents)
            waiting |= is_awaited(agent) &&
                       (agent != silent || !count_replies(launch).all || count_replies(launch).lead_is_alive);
        if (!waiting)
            return;
    }
}

static void lose_silent_agent(struct launch *launch, struct remote_agent *agent, bool lead_is_alive)
{
    struct connection *connection = agent->connection;
    /* The node is healthy, and only our connection to it failed, in two cases:
     * - we lost the lead, but the other agents were still in contact with it;
     * - the connection ended long before the lead did. Had the node been down, that lead would have reported it. */
    bool outlived_connection = launch->lead && !connection->open &&
                               launch->lead->last_output_s - connection->ended_s > 2 * launch->params.silence_s;
    bool alive = (lead_is_alive && (agent == launch->lead || !launch->done)) || outlived_connection;
    AUTO_FREE char *detail = xformat(
        "%s%s: %s", alive ? "the connection from this machine to the node dropped" : "the node stopped answering",
        agent == launch->lead ? " while it was leading the run" : "",
        connection->open ? "it sent nothing before the timeout" : connection_exit_reason(connection));
    if (agent->got_sigterm)
        launch_lose_agent(launch, agent, "preempted", SIGTERM_DETAIL);
    else
        launch_lose_agent(launch, agent, alive ? "connection-lost" : "node-lost", detail);
}

static void stop_without_replies(struct launch *launch)
{
    struct remote_agent *last = launch->lead;
    bool any_got_sigterm = false;
    EACH (agent, &launch->agents) {
        any_got_sigterm |= agent->got_sigterm;
        last = last || agent->state == AGENT_LOST ? last : agent;
    }
    if (any_got_sigterm)
        launch_stop(launch, END_PREEMPTED, "the agents got SIGTERM, probably from the scheduler or a shutdown");
    else if (!last)
        launch_stop(launch, END_FINISHED, "no node could be started");
    else if (launch->launcher->is_local && !last->connection->open)
        launch_stop(launch, END_LEAD_LOST, "the lead agent ended before the run did, with %s",
                    child_end_label(&last->connection->end).text);
    else
        launch_stop(
            launch, END_LEAD_LOST,
            "no node answers any more; the connection from this machine to the cluster may be down. %s: %s", last->node,
            last->connection->open ? "it sent nothing before the timeout" : connection_exit_reason(last->connection));
}

static bool apply_replies(struct launch *launch)
{
    bool absent = false, lead_is_alive = count_replies(launch).lead_is_alive;
    EACH (agent, &launch->agents)
        absent |= agent->state != AGENT_LOST && !agent->reply;
    if (launch->stopping || (absent && launch_job_has_ended(launch)))
        return false;
    if (!count_replies(launch).all) {
        stop_without_replies(launch);
        return false;
    }
    EACH (agent, &launch->agents) {
        if (agent->state != AGENT_LOST && !agent->reply)
            lose_silent_agent(launch, agent, lead_is_alive);
        else if (agent->reply && agent->reply->poll_reply.busy)
            launch_lose_agent(launch, agent, "node-busy", "another run of shakedown is testing this node");
    }
    if (!count_replies(launch).all)
        launch_stop(launch, END_FINISHED, "another run of shakedown is testing every node");
    return !launch->stopping;
}

static bool locks_nodes(const struct launch *launch)
{
    const struct request *request = launch->request;
    return !request->dry_run &&
           (request->command == COMMAND_RUN || !(launch->members_are_ranks || launch->launcher->is_local));
}

/* Stops the launch if two host names lead to one machine. */
static bool are_distinct(struct launch *launch)
{
    AUTO_MAP agent_on_machine = {0};
    EACH (agent, &launch->agents) {
        const char *machine = agent->reply ? agent->reply->poll_reply.machine : NULL;
        int64_t other = map_get(&agent_on_machine, machine, UNKNOWN);
        if (other != UNKNOWN && !launch->members_are_ranks)
            launch_stop(launch, END_REFUSED, "%s and %s are the same machine; list it once",
                        launch->agents.at[other].node, agent->node);
        else
            map_put(&agent_on_machine, machine, agent - launch->agents.at);
    }
    return !launch->stopping;
}

bool poll_agents_at_start(struct launch *launch)
{
    double silence_s = launch->params.silence_s, until_s = launch->now_s + BUSY_TIMEOUTS * silence_s;
    poll_and_wait(launch, locks_nodes(launch), NULL, silence_s);
    /* If two runs each hold some of the nodes, both release them. Whichever asks again first then gets them all. */
    while (are_distinct(launch) && count_replies(launch).busy && launch->now_s < until_s) {
        launch_waiting(launch, "waiting: another run of shakedown is testing %zu of the nodes",
                       count_replies(launch).busy);
        poll_and_wait(launch, false, NULL, silence_s);
        for (double then_s = launch->now_s + randombytes_uniform(1000) / 1e3; launch->now_s < then_s;)
            launch_turn(launch);
        poll_and_wait(launch, true, NULL, silence_s);
    }
    return apply_replies(launch);
}

bool poll_agents_after_lead(struct launch *launch)
{
    /* If the lead has only lost its connection to us, it tells the other agents so. Give it a moment for that. */
    for (double until_s = launch->now_s + 1.5;
         !launch->lead->connection->open && launch->agents.count > 1 && launch->now_s < until_s;)
        launch_turn(launch);
    launch->epoch++;
    /* An agent replies once its workers are gone. A worker that is stuck in the driver delays that. */
    double timeout_s = launch->params.silence_s + fmin(launch->params.silence_s, 25);
    poll_and_wait(launch, locks_nodes(launch), launch->done ? NULL : launch->lead, timeout_s);
    return apply_replies(launch);
}
