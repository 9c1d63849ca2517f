#include "net/agent_channel.h"

#include <fcntl.h>
#include <signal.h>

#include "base/child.h"

void agent_channel_send(struct agent_channel *relay, json_t *message)
{
    static uv_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
    uv_mutex_lock(&writing);
    if (!message_write(fileno(relay->from_agent), message))
        raise(SIGKILL); /* the agent is gone, so nobody wants the load or would stop it */
    uv_mutex_unlock(&writing);
}

static json_t *exchange(struct bootstrap *self, json_t *mine, enum audience audience, struct error *err)
{
    struct agent_channel *relay = (struct agent_channel *)self;
    if (self->processes == 1 && !json_get_bool(relay->task, "in_step"))
        return json_pack("[o]", mine);
    agent_channel_send(relay,
                       json_pack("{ss so sb}", "type", "exchange", "value", mine, "everyone", audience == TO_EVERYONE));
    AUTO_JSON *reply = message_read(relay->from_agent);
    json_t *values = json_object_get(reply, "values");
    if (!json_is_array(values))
        error_set(err, "peer-lost", "the job was stopped while this process waited for the others");
    while (audience == TO_EVERYONE && json_is_array(values) && (int64_t)json_array_size(values) < self->processes)
        json_array_append_new(values, json_null());
    return json_is_array(values) ? json_incref(values) : NULL;
}

static void announce(struct bootstrap *self, const char *doing, double within_s)
{
    agent_channel_send((struct agent_channel *)self,
                       json_pack("{ss so sf}", "type", "doing", "doing", json_text(doing), "within_s", within_s));
}

bool agent_channel_open(struct agent_channel *relay, struct error *err)
{
    *relay = (struct agent_channel){0};
    if (fcntl(CHILD_CHANNEL, F_SETFD, FD_CLOEXEC) == 0)
        relay->from_agent = fdopen(CHILD_CHANNEL, "r");
    relay->task = relay->from_agent ? message_read(relay->from_agent) : NULL;
    relay->bootstrap = (struct bootstrap){
        .process = json_get_int(relay->task, "process"),
        .processes = json_get_int(relay->task, "processes"),
        .local_processes = json_get_int(relay->task, "local_processes"),
        .nodes = json_get_int(relay->task, "nodes"),
        .node = json_get_text(relay->task, "node"),
        .exchange = exchange,
        .announce = announce,
    };
    return relay->bootstrap.node || FAIL(err, "a worker is started by an agent, not by hand");
}

void agent_channel_close(struct agent_channel *relay)
{
    json_decref(relay->task);
    if (relay->from_agent)
        fclose(relay->from_agent);
}
