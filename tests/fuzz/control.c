/* The control protocol. Bytes go straight to a wire's reader, so there is no socket. */
#include "net/control_conn.c" /* NOLINT(bugprone-suspicious-include): its reader is private */

#include "fuzz.h"
#include "launch/launcher.h"
#include "report/progress.h"

static const struct conn_params run_terms = {.silence_s = 60};

static void feed(struct control_conn *wire, const void *bytes, size_t length)
{
    AUTO_FREE char *copy = memcpy(xcalloc(1, length + 1), bytes, length);
    uv_buf_t buffer = uv_buf_init(copy, (unsigned)length);
    received((uv_stream_t *)&wire->tcp, (ssize_t)length, &buffer);
}

/* As a peer that has the secret would, in two pieces. */
static void feed_sealed(struct control_conn *wire, const char *content, size_t length)
{
    size_t size = LENGTH_BYTES + SEAL_BYTES + length, first = length * 7 % size;
    AUTO_FREE unsigned char *frame = xcalloc(1, size);
    uint32_t header = htonl((uint32_t)length);
    memcpy(frame, &header, LENGTH_BYTES);
    crypto_secretbox_easy(frame + LENGTH_BYTES, (const unsigned char *)content, length, wire->in.counter, wire->in.key);
    feed(wire, frame, first);
    feed(wire, frame + first, size - first);
}

static struct control_conn *greeted_wire(uv_loop_t *loop, const struct conn_events *events, void *owner)
{
    struct control_conn *wire = wire_create(loop, &run_terms, "lead", events, owner);
    wire->state = GREETING;
    return wire;
}

static struct control_conn *open_wire(uv_loop_t *loop, const struct conn_events *events, void *owner)
{
    struct control_conn *wire = greeted_wire(loop, events, owner);
    feed(wire, (char[NONCE_BYTES]){0}, NONCE_BYTES);
    feed_sealed(wire, "", 0);
    REQUIRE(wire->state == OPEN);
    return wire;
}

static void count_message(void *count, struct control_conn *wire, json_t *message)
{
    struct conn_params terms;
    REQUIRE(json_is_object(message));
    conn_params_read(&terms, message);
    ++*(int *)count;
}

bool fuzz_wire(const struct text *input)
{
    static const struct conn_events events = {.on_message = count_message};
    int from_peer = 0, unsealed = 0;
    uv_loop_t loop;
    REQUIRE(uv_loop_init(&loop) == 0);
    struct control_conn *wires[] = {greeted_wire(&loop, &events, &unsealed), open_wire(&loop, &events, &unsealed),
                                    open_wire(&loop, &events, &from_peer)};
    feed(wires[0], input->data, input->length);
    feed(wires[1], input->data, input->length);
    REQUIRE(wires[0]->state != OPEN && !unsealed);
    for (size_t at = 0, length; at < input->length; at += length + 1)
        feed_sealed(wires[2], input->data + at, length = strcspn(input->data + at, "\n"));
    for (size_t i = 0; i < COUNT_OF(wires); i++)
        conn_close(wires[i]);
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

/* Each line is one that the lead's launcher passes on to the command. */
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
    launch.lead = launch_add_seat(&launch, "gpu01", "gpu01");
    struct control_conn *wire = open_wire(&launch.loop, &none, NULL);
    line_adopt(&launch, launch.lead, wire);
    AUTO(strings_free) string_list lines = {0};
    split(input->data, "\n", &lines);
    EACH (line, &lines) {
        AUTO_JSON *message = json_pack("{so}", "out", json_text(*line));
        AUTO_FREE char *content = json_line(message);
        feed_sealed(wire, content, strlen(content));
    }
    line_end(launch.lead->line);
    launch_close(&launch);
    uv_run(&launch.loop, UV_RUN_DEFAULT);
    REQUIRE(uv_loop_close(&launch.loop) == 0);
    fuzz_judge(&facts);
    return facts.records > 1;
}
