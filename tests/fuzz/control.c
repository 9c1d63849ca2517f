/* Fuzzes the control protocol. The bytes go straight to a connection's reader, so no socket is needed. */
#include "net/control_conn.c" /* NOLINT(bugprone-suspicious-include): its reader is private */

#include "fuzz.h"
#include "launch/launcher.h"
#include "report/progress.h"

static const struct conn_params run_params = {.silence_s = 60};

static void feed(struct control_conn *conn, const void *bytes, size_t length)
{
    AUTO_FREE char *copy = memcpy(xcalloc(1, length + 1), bytes, length);
    uv_buf_t buffer = uv_buf_init(copy, (unsigned)length);
    received((uv_stream_t *)&conn->tcp, (ssize_t)length, &buffer);
}

/* Encrypts a frame as a peer with the secret would, and feeds it in two parts. */
static void feed_encrypted(struct control_conn *conn, const char *content, size_t length)
{
    size_t size = LENGTH_BYTES + MAC_BYTES + length, first = length * 7 % size;
    AUTO_FREE unsigned char *frame = xcalloc(1, size);
    uint32_t header = htonl((uint32_t)length);
    memcpy(frame, &header, LENGTH_BYTES);
    crypto_secretbox_easy(frame + LENGTH_BYTES, (const unsigned char *)content, length, conn->in.counter, conn->in.key);
    feed(conn, frame, first);
    feed(conn, frame + first, size - first);
}

static struct control_conn *new_conn(uv_loop_t *loop, const struct conn_events *events, void *owner)
{
    struct control_conn *conn = conn_create(loop, &run_params, "lead", events, owner);
    conn->state = AWAITING_NONCE;
    return conn;
}

static struct control_conn *open_conn(uv_loop_t *loop, const struct conn_events *events, void *owner)
{
    struct control_conn *conn = new_conn(loop, events, owner);
    feed(conn, (char[NONCE_BYTES]){0}, NONCE_BYTES);
    feed_encrypted(conn, "", 0);
    REQUIRE(conn->state == OPEN);
    return conn;
}

static void count_message(void *count, struct control_conn *conn, json_t *message)
{
    AUTO_MESSAGE decoded;
    struct error err;
    REQUIRE(json_is_object(message));
    if (message_decode(&decoded, message, &err)) {
        struct message *copy = NULL;
        struct conn_params params;
        message_keep(&copy, &decoded);
        json_decref(message_encode(copy));
        message_keep(&copy, NULL);
        if (decoded.type == MESSAGE_POLL)
            conn_params_set(&params, decoded.poll.secret, decoded.poll.silence_s);
    }
    ++*(int *)count;
}

bool fuzz_control(const struct text *input)
{
    static const struct conn_events events = {.on_message = count_message};
    int from_peer = 0, unauthenticated = 0;
    uv_loop_t loop;
    REQUIRE(uv_loop_init(&loop) == 0);
    struct control_conn *conns[] = {new_conn(&loop, &events, &unauthenticated),
                                    open_conn(&loop, &events, &unauthenticated), open_conn(&loop, &events, &from_peer)};
    feed(conns[0], input->data, input->length);
    feed(conns[1], input->data, input->length);
    REQUIRE(conns[0]->state != OPEN && !unauthenticated);
    for (size_t at = 0, length; at < input->length; at += length + 1)
        feed_encrypted(conns[2], input->data + at, length = strcspn(input->data + at, "\n"));
    for (size_t i = 0; i < COUNT_OF(conns); i++)
        conn_close(conns[i]);
    uv_run(&loop, UV_RUN_DEFAULT);
    REQUIRE(uv_loop_close(&loop) == 0);
    return from_peer;
}

static void take_record(void *facts, json_t *record)
{
    struct error err;
    if (facts_apply(facts, record, &err))
        free(progress_line(facts, record));
    json_decref(record);
}

static void take_log(void *facts, const char *node, const char *line)
{
    REQUIRE(line);
}

/* Each line of the input is a line of the lead's stdout, as the command receives it. */
bool fuzz_messages(const struct text *input)
{
    static const struct launch_events events = {.on_record = take_record, .on_log = take_log};
    static const struct conn_events none = {0};
    static const struct launcher launcher = {.name = "ssh"};
    AUTO_FACTS facts;
    struct error err;
    facts_init(&facts);
    take_record(&facts,
                fact_create(FACT_PLAN, json_pack("{si ss s{si s[ss]}}", "format", FORMAT_VERSION, "command", "run",
                                                 "plan", "node_timeout", 60, "checks", "hello", "single-node")));
    struct launch launch = {
        .launcher = &launcher, .request = &facts.request, .facts = &facts, .events = &events, .owner = &facts};
    REQUIRE(launch_open(&launch, &err));
    launch.lead = launch_add_agent(&launch, "gpu01", "gpu01");
    struct control_conn *conn = open_conn(&launch.loop, &none, NULL);
    connection_adopt(&launch, launch.lead, conn);
    AUTO(strings_free) string_list lines = {0};
    split(input->data, "\n", &lines);
    EACH (line, &lines) {
        AUTO_JSON *message = message_encode(MESSAGE(RANK_OUTPUT, .log.line = *line));
        AUTO_FREE char *content = json_line(message);
        feed_encrypted(conn, content, strlen(content));
    }
    connection_end(launch.lead->connection);
    launch_close(&launch);
    uv_run(&launch.loop, UV_RUN_DEFAULT);
    REQUIRE(uv_loop_close(&launch.loop) == 0);
    fuzz_judge(&facts);
    return facts.records > 1;
}
