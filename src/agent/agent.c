#include "agent/agent.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/protocol.h"
#include "agent/task.h"
#include "agent/worker_pool.h"
#include "base/file.h"
#include "base/machine.h"
#include "lead/lead.h"

enum { TICK_MS = 100, TICKS_A_SECOND = 1000 / TICK_MS };

/* Long enough for a run that has just been killed to let go of the node. */
enum { CLAIM_TICKS = 15 };

/* A node that is going down may lose its sshd a moment before its agent, which must not then say that it is well. */
enum { ORPHAN_TICKS = 5 };

/* In times the terms' silence: the command may need two of them to find a lost lead and another. */
enum { PATIENCE = 3 };

void agent_tell_command(struct agent *agent, json_t *message)
{
    if (agent->spool >= 0) {
        if (!message_write(agent->spool, message) && agent->lead)
            lead_stop(agent->lead, END_LEAD_LOST, "the lead could not write to its folder");
        return;
    }
    channel_write_text(&agent->to_command, frame_message(agent->tag, message));
    json_decref(message);
}

static void tell_lead(void *owner, json_t *message)
{
    struct agent *agent = owner;
    if (agent->lead)
        lead_hear_own_agent(agent->lead, message);
    else if (agent->to_lead)
        conn_send(agent->to_lead, message);
}

bool weak_secret_allows(const json_t *message)
{
    static const char *const types[] = {"values", "stop", "resign", NULL};
    const struct task_type *task = task_type_of(json_object_get(message, "task"));
    if (!message_is(message, "start"))
        return name_index(types, json_get_text(message, "type")) >= 0;
    return task && task->allowed_with_weak_secret;
}

void agent_on_message(struct agent *agent, json_t *message)
{
    struct error err;
    if (agent->guarded && !agent->lead) {
        if (!weak_secret_allows(message))
            return;
        json_object_del(message, "env");
    }
    if (message_is(message, "resign")) {
        agent->lead_lives = true;
    } else if (message_is(message, "piece")) {
        bool kept = lib_cache_add(&agent->lib_cache, message, &err);
        AUTO_JSON *answer = json_pack("{ss so}", "type", "answer", "error", json_text(kept ? NULL : err.message));
        tell_lead(agent, answer);
    } else {
        worker_pool_on_message(agent->pool, message, agent->lib_cache.path);
    }
}

static void leave_lead(struct agent *agent)
{
    connect_cancel(agent->dial);
    conn_close(agent->to_lead);
    agent->dial = NULL;
    agent->to_lead = NULL;
    worker_pool_stop_all(agent->pool);
    if (agent->lead)
        lead_stop(agent->lead, END_INTERRUPTED, "the lead was told to stop");
}

static void lead_spoke(void *owner, struct control_conn *wire, json_t *message)
{
    agent_on_message(owner, message);
}

static void lead_left(void *owner, struct control_conn *wire, const char *why)
{
    struct agent *agent = owner;
    agent->to_lead = NULL;
    leave_lead(agent);
}

static void reached_lead(void *owner, struct control_conn *wire, const char *why)
{
    static const struct conn_events events = {.on_message = lead_spoke, .on_closed = lead_left};
    struct agent *agent = owner;
    agent->dial = NULL;
    agent->to_lead = wire;
    if (!wire) {
        fprintf(stderr, "%s cannot reach the lead at %s\n", agent->tag, why);
        return;
    }
    conn_hand_over(wire, &events, agent);
    AUTO_FREE char *host = machine_public_name();
    AUTO_JSON *join = json_pack("{ss sI ss so sO}", "type", "join", "epoch", (json_int_t)agent->epoch, "tag",
                                agent->tag, "host", json_text(host), "place", agent->place);
    conn_send(wire, join);
}

static void caller_spoke(void *owner, struct control_conn *wire, json_t *message)
{
    struct agent *agent = owner;
    if (!agent->lead || json_get_int(message, "epoch") != agent->epoch || !lead_admit(agent->lead, wire, message))
        conn_close(wire);
}

static bool start_listening(struct agent *agent, struct error *err)
{
    static const struct conn_events events = {.on_message = caller_spoke};
    const char *wanted = json_get_text(agent->call, "interface");
    AUTO(list_free) interface_list interfaces = {0};
    const struct interface *only = NULL;
    struct ports ports;
    network_interfaces(&interfaces);
    EACH (interface, &interfaces)
        only = streq(interface->name, wanted) ? interface : only;
    if (wanted && !only)
        return FAIL_AS(err, "launch-failed", "it has no interface %s with an address, which --control-interface names",
                       wanted);
    if (!ports_parse(json_get_text(agent->call, "ports"), &ports, err))
        return false;
    agent->listener = listener_create(agent->loop, &agent->terms, agent->tag, only ? only->address : NULL, ports,
                                      &events, agent, err);
    if (!agent->listener)
        return false;
    json_t *targets = json_array();
    EACH (interface, &interfaces)
        if (only ? interface == only : interface->up)
            json_array_append_new(targets, json_pack("[si]", interface->address, listener_port(agent->listener)));
    agent->place = json_pack("{ss so}", "name", agent->tag, "at", targets);
    return true;
}

/* Not before the last lead's workers are gone, so that the next finds the GPUs free. */
static void answer_call(struct agent *agent)
{
    if (!agent->call || agent->lead || !worker_pool_is_idle(agent->pool))
        return;
    if (json_get_bool(agent->call, "exclusive") && agent->claim < 0) {
        agent->claim = machine_claim();
    } else if (!json_get_bool(agent->call, "exclusive") && agent->claim >= 0) {
        close(agent->claim);
        agent->claim = -1;
    }
    bool busy = json_get_bool(agent->call, "exclusive") && agent->claim < 0;
    if (busy && agent->call_ticks < MIN(CLAIM_TICKS, agent->terms.silence_s * TICKS_A_SECOND / 2))
        return;
    struct error err;
    AUTO_FREE char *machine = machine_identity();
    if (!busy && json_get_bool(agent->call, "listen") && !agent->listener && !start_listening(agent, &err))
        agent_tell_command(agent, json_pack("{ss so so}", "type", "trouble", "cause", json_text(err.cause), "detail",
                                            json_text(err.message)));
    else
        agent_tell_command(agent, json_pack("{ss sI so sO? sb sb}", "type", "here", "epoch", (json_int_t)agent->epoch,
                                            "machine", json_text(machine), "place", agent->place, "busy", busy,
                                            "lead_lives", agent->lead_lives));
    agent->lead_lives = false;
    json_decref(agent->call);
    agent->call = NULL;
}

static void hear_call(struct agent *agent, json_t *call)
{
    agent->lead_lives |= conn_is_active(agent->to_lead);
    leave_lead(agent);
    json_decref(agent->call);
    agent->call = json_incref(call);
    agent->call_ticks = 0;
    agent->epoch = json_get_int(call, "epoch");
    agent->guarded = json_get_bool(call, "guarded");
    conn_params_read(&agent->terms, call);
    answer_call(agent);
}

static void command_spoke(void *owner, const char *line)
{
    struct agent *agent = owner;
    AUTO_JSON *message = json_loads(line, 0, NULL);
    const char *to = json_get_text(message, "to");
    agent->silent_ticks = 0;
    if ((to && !streq(to, agent->tag)) || agent->terminated)
        return;
    if (message_is(message, "call"))
        hear_call(agent, message);
    else if (message_is(message, "lead") && !agent->begin)
        agent->begin = json_incref(message);
    else if (message_is(message, "follow") && agent->place && !agent->lead && !agent->dial && !agent->to_lead &&
             !streq(json_get_text(json_object_get(message, "place"), "name"), agent->tag))
        agent->dial = connect_start(agent->loop, &agent->terms, json_object_get(message, "place"),
                                    agent->terms.silence_s, reached_lead, agent);
    else if (message_is(message, "piece") && agent->lead)
        lead_hear_piece(agent->lead, message);
    else if (message_is(message, "stop"))
        leave_lead(agent);
}

static void channel_closed(void *owner)
{
}

static void terminated(uv_signal_t *handle, int number)
{
    struct agent *agent = handle->data;
    AUTO_JSON *leaving = json_pack("{ss}", "type", "leaving");
    agent->terminated = true;
    if (agent->to_lead)
        conn_send(agent->to_lead, leaving);
    if (agent->lead)
        lead_stop(agent->lead, END_PREEMPTED, "the lead's agent got SIGTERM");
    agent_tell_command(agent, json_incref(leaving));
    leave_lead(agent);
}

static void tick(uv_timer_t *timer)
{
    struct agent *agent = timer->data;
    agent->call_ticks++;
    answer_call(agent);
    if (agent->lead)
        lead_tick(agent->lead, TICK_MS / 1e3);
    if (++agent->silent_ticks > PATIENCE * agent->terms.silence_s * TICKS_A_SECOND)
        channel_close(&agent->from_command);
    /* A follower goes on without the command for as long as it has a lead. */
    if (!channel_is_open(&agent->from_command) && ++agent->orphaned_ticks >= ORPHAN_TICKS && agent->lead &&
        agent->spool < 0)
        leave_lead(agent);
}

static void open_agent(struct agent *agent)
{
    struct channel *channels[] = {&agent->from_command, &agent->to_command};
    for (int descriptor = 0; descriptor < 2; descriptor++) {
        channel_init(channels[descriptor], agent->loop);
        uv_pipe_open(&channels[descriptor]->pipe, descriptor);
    }
    channel_start(&agent->from_command);
    uv_timer_init(agent->loop, &agent->ticker);
    uv_signal_init(agent->loop, &agent->termination);
    agent->ticker.data = agent->termination.data = agent;
    uv_timer_start(&agent->ticker, tick, TICK_MS, TICK_MS);
    uv_signal_start(&agent->termination, terminated, SIGTERM);
    agent->pool = worker_pool_create(agent->loop, &agent->cleanup, tell_lead, agent);
    agent_tell_command(agent, json_pack("{ss}", "type", "started"));
}

static void close_agent(struct agent *agent)
{
    leave_lead(agent);
    listener_destroy(agent->listener);
    agent->listener = NULL;
    json_decref(agent->call);
    agent->call = NULL;
    agent->terminated = true;
    while (!worker_pool_is_idle(agent->pool))
        uv_run(agent->loop, UV_RUN_ONCE);
    lib_cache_remove(&agent->lib_cache);
    cleanup_dismiss(&agent->cleanup);
    if (agent->claim >= 0)
        close(agent->claim);
    /* The last facts go out for as long as the command takes any. */
    agent->call_ticks = 0;
    for (size_t unsent;
         (unsent = channel_unsent_bytes(&agent->to_command)) && agent->call_ticks < 3 * TICKS_A_SECOND;) {
        uv_run(agent->loop, UV_RUN_ONCE);
        if (channel_unsent_bytes(&agent->to_command) < unsent)
            agent->call_ticks = 0;
    }
    channel_close(&agent->from_command);
    channel_close(&agent->to_command);
    uv_close((uv_handle_t *)&agent->ticker, NULL);
    uv_close((uv_handle_t *)&agent->termination, NULL);
    uv_run(agent->loop, UV_RUN_DEFAULT);
    worker_pool_destroy(agent->pool);
    json_decref(agent->place);
    json_decref(agent->begin);
}

bool agent_run(const char *tag, const char *silence, struct error *err)
{
    uv_loop_t loop;
    struct agent agent = {
        .loop = &loop,
        .tag = tag,
        .from_command = {.on_line = command_spoke,
                         .on_closed = channel_closed,
                         .owner = &agent,
                         .longest_line = LONGEST_WIRE_MESSAGE},
        .to_command = {.on_closed = channel_closed},
        .spool = -1,
        .claim = -1,
        .cleanup.loop = &loop,
        .lib_cache.cleanup = &agent.cleanup,
    };
    uv_handle_type input = uv_guess_handle(STDIN_FILENO);
    if (!silence || !parse_seconds(silence, &agent.terms.silence_s) || input == UV_TTY || input == UV_FILE)
        return FAIL(err, "an agent is started by 'shakedown run', not by hand");
    raise_file_limit();
    /* The end of its input is what tells it that the command is gone, which a detached run outlives. */
    prctl(PR_SET_PDEATHSIG, 0);
    signal(SIGHUP, SIG_IGN);
    if (uv_loop_init(&loop) != 0)
        return FAIL(err, "too many open files");
    open_agent(&agent);
    while (!agent.terminated && (channel_is_open(&agent.from_command) || agent.dial || agent.to_lead)) {
        AUTO_JSON *begin = agent.begin;
        agent.begin = NULL;
        if (begin)
            lead_run(&agent, begin);
        else
            uv_run(&loop, UV_RUN_ONCE);
        if (agent.spool >= 0)
            break;
    }
    close_agent(&agent);
    uv_loop_close(&loop);
    return true;
}
