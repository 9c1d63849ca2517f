#include "agent/agent_channel.h"

#include <fcntl.h>
#include <signal.h>

#include "base/child.h"

void agent_channel_send(const struct message *message)
{
    static uv_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
    uv_mutex_lock(&writing);
    if (!message_write(CHILD_CHANNEL, message_encode(message)))
        raise(SIGKILL); /* the agent is gone, so nothing else would stop this worker's load */
    uv_mutex_unlock(&writing);
}

/* The message must be cleared even if this fails. */
static bool receive(struct agent_channel *channel, enum message_type type, struct message *message)
{
    AUTO_JSON *json = channel->from_agent ? message_read(channel->from_agent) : NULL;
    struct error ignored;
    return message_decode(message, json, &ignored) && message->type == type;
}

static json_t *exchange(struct bootstrap *self, json_t *mine, enum audience audience, struct error *err)
{
    struct agent_channel *channel = (struct agent_channel *)self;
    if (self->processes == 1 && !channel->start.start.synchronized)
        return json_pack("[o]", mine);
    agent_channel_send(MESSAGE(EXCHANGE, .payload = mine, .everyone = audience == TO_EVERYONE));
    json_decref(mine);
    AUTO_MESSAGE reply;
    if (!receive(channel, MESSAGE_VALUES, &reply) || !json_is_array(reply.payload)) {
        error_set(err, "peer-lost", "the job was stopped while this process waited for the others");
        return NULL;
    }
    while (audience == TO_EVERYONE && (int64_t)json_array_size(reply.payload) < self->processes)
        json_array_append_new(reply.payload, json_null());
    return json_incref(reply.payload);
}

static void announce(struct bootstrap *self, const char *doing, double within_s)
{
    agent_channel_send(MESSAGE(DOING, .doing = {doing, fmax(within_s, 0)}));
}

bool agent_channel_open(struct agent_channel *channel, struct error *err)
{
    *channel = (struct agent_channel){0};
    if (fcntl(CHILD_CHANNEL, F_SETFD, FD_CLOEXEC) == 0)
        channel->from_agent = fdopen(CHILD_CHANNEL, "r");
    if (!receive(channel, MESSAGE_START_WORKER, &channel->start))
        return FAIL(err, "a worker is started by an agent, not by hand");
    const struct start_message *job = &channel->start.start;
    channel->bootstrap = (struct bootstrap){
        .process = channel->start.worker.process,
        .processes = job->processes,
        .local_processes = job->local_processes,
        .nodes = job->nodes,
        .node = job->node,
        .exchange = exchange,
        .announce = announce,
    };
    return true;
}

void agent_channel_close(struct agent_channel *channel)
{
    message_clear(&channel->start);
    if (channel->from_agent)
        fclose(channel->from_agent);
}
