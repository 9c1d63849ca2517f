/* The command's connections to the agents: it sends messages on them, and separates the agents' messages from other
 * output. */
#include <string.h>

#include "agent/agent.h"
#include "agent/framing.h"
#include "launch/launch.h"

enum { MAX_OUTPUT_BYTES = 500 };

/* The time between SIGTERM and SIGKILL. */
static const double END_GRACE_S = 3;

static void on_other_output(void *owner, const char *printed)
{
    struct connection *connection = owner;
    struct launch *launch = connection->launch;
    if (!printed[strspn(printed, " \r@")])
        return;
    AUTO_FREE char *text = redact(&launch->redactor, printed);
    if (connection->output.length + strlen(text) > MAX_OUTPUT_BYTES)
        text_truncate(&connection->output, 0);
    /* These notices from ssh and srun never explain a failure. */
    if (!strstr(text, "Permanently added") && !strstr(text, "lacks support for cpu binding"))
        text_add_item(&connection->output, " ", "%.*s", (int)MIN(strcspn(text, "\r"), MAX_OUTPUT_BYTES), text);
    AUTO_FREE char *labelled = xformat("%s: %s", launch->agents.at[connection->first_agent].node, text);
    launch->events->on_log(launch->owner, NULL, labelled);
}

static void on_json(struct launch *launch, struct remote_agent *agent, const json_t *json)
{
    AUTO_MESSAGE message;
    struct error err;
    if (message_decode(&message, json, &err)) {
        remote_agent_on_message(launch, agent, &message);
        return;
    }
    AUTO_FREE char *note = xformat("ignored an invalid message from %s: %s", agent->node, err.message);
    AUTO_FREE char *clean = redact(&launch->redactor, note);
    launch->events->on_log(launch->owner, NULL, clean);
}

static void on_line(void *owner, const char *line)
{
    struct connection *connection = owner;
    struct launch *launch = connection->launch;
    struct frame frame;
    int64_t index = frame_read(line, &frame) ? map_get(&launch->agent_indexes, frame.tag, UNKNOWN) : UNKNOWN;
    if (index < 0) {
        on_other_output(connection, line);
        return;
    }
    struct remote_agent *agent = &launch->agents.at[index];
    if (agent->connection != connection || agent->state == AGENT_LOST || agent->partial.length > MAX_MESSAGE_BYTES)
        return;
    agent->last_output_s = launch->now_s;
    text_add_bytes(&agent->partial, frame.text, strlen(frame.text));
    if (!frame.last)
        return;
    AUTO_FREE char *whole = text_take(&agent->partial);
    AUTO_JSON *json = json_loads(whole, 0, NULL);
    if (json)
        on_json(launch, agent, json);
    else
        remote_agent_on_script_output(launch, agent, whole);
}

static void mark_closed(struct connection *connection)
{
    connection->open = false;
    connection->child = NULL;
    connection->rank_conn = NULL;
    connection->ended_s = connection->launch->now_s;
}

static void on_child_end(void *owner, const struct child_end *end)
{
    struct connection *connection = owner;
    connection->end = *end;
    mark_closed(connection);
}

static struct connection *add_connection(struct launch *launch, struct remote_agent *first, size_t agent_count)
{
    struct connection *connection = *PUSH(&launch->connections) = xcalloc(1, sizeof *connection);
    *connection = (struct connection){
        .launch = launch, .first_agent = (size_t)(first - launch->agents.at), .agent_count = agent_count, .open = true};
    for (struct remote_agent *agent = first; agent < first + agent_count; agent++) {
        agent->connection = connection;
        agent->state = AGENT_CONNECTING;
        agent->since_s = launch->now_s;
        agent->attempts++;
        text_truncate(&agent->partial, 0);
    }
    return connection;
}

struct connection *connection_start(struct launch *launch, struct remote_agent *first, size_t agent_count,
                                    const string_list *words, enum parent_death_signal on_parent_death)
{
    static const struct child_events events = {
        .on_line = on_line, .on_output = on_other_output, .on_end = on_child_end};
    /* The child has no terminal. With this variable too, ssh cannot prompt for anything, and nor can the ssh that it
     * starts for a jump host. */
    static char *no_prompt[] = {"SSH_ASKPASS_REQUIRE=never"};
    struct connection *connection = add_connection(launch, first, agent_count);
    struct error err;
    connection->child = child_start(&launch->loop, words, &(string_list){no_prompt, COUNT_OF(no_prompt)},
                                    on_parent_death, &events, connection, &err);
    if (!connection->child) {
        mark_closed(connection);
        text_add(&connection->output, "%s", err.message);
    }
    return connection;
}

void connection_start_local(struct launch *launch, struct remote_agent *agent)
{
    AUTO(strings_free) string_list words = {0};
    agent_words(agent->tag, launch->params.silence_s, &words);
    connection_start(launch, agent, 1, &words, OUTLIVES_PARENT)->accepts_messages = true;
}

static void on_rank_message(void *connection, struct control_conn *conn, json_t *json)
{
    AUTO_MESSAGE message;
    struct error ignored;
    if (message_decode(&message, json, &ignored) && message.type == MESSAGE_RANK_OUTPUT)
        on_line(connection, message.log.line);
}

static void on_rank_closed(void *owner, struct control_conn *conn, const char *why)
{
    struct connection *connection = owner;
    text_add_item(&connection->output, "; ", "%s", why);
    mark_closed(connection);
}

void connection_adopt(struct launch *launch, struct remote_agent *agent, struct control_conn *rank_conn)
{
    static const struct conn_events events = {.on_message = on_rank_message, .on_closed = on_rank_closed};
    struct connection *connection = add_connection(launch, agent, 1);
    connection->rank_conn = rank_conn;
    connection->accepts_messages = true;
    conn_hand_over(rank_conn, &events, connection);
}

static void send_json(struct connection *connection, json_t *json)
{
    if (connection->rank_conn)
        conn_send(connection->rank_conn, json);
    else if (connection->child && connection->accepts_messages)
        child_send(connection->child, json_incref(json));
}

void connection_send(struct connection *connection, const struct message *message)
{
    AUTO_JSON *json = message_encode(message);
    send_json(connection, json);
}

void connections_broadcast(struct launch *launch, const struct message *message)
{
    AUTO_JSON *json = message_encode(message);
    EACH (connection, &launch->connections)
        send_json(*connection, json);
}

void connection_close_input(struct connection *connection)
{
    connection->accepts_messages = false;
    if (connection->rank_conn)
        conn_send_message(connection->rank_conn, MESSAGE(RANK_EXIT));
    else if (connection->child)
        child_close_input(connection->child);
}

void connection_end(struct connection *connection)
{
    connection_close_input(connection);
    if (connection->child) {
        child_terminate(connection->child, END_GRACE_S);
    } else if (connection->rank_conn) {
        conn_close(connection->rank_conn);
        mark_closed(connection);
    }
}

const char *connection_exit_reason(struct connection *connection)
{
    if (!connection->output.length)
        text_add(&connection->output, "the command that started its agent ended with %s",
                 child_end_label(&connection->end).text);
    return connection->output.data;
}
