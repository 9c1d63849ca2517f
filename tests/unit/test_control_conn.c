/* The control channel, over loopback. */
#include <arpa/inet.h>
#include <signal.h>
#include <sodium.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "net/control_conn.h"
#include "unit.h"

struct side {
    int opened, heard, closed;
    const json_t *greeting; /* that it sends on each wire that opens */
    LIST(struct control_conn *) wires;
};

struct gpu_session {
    uv_loop_t loop;
    uv_timer_t ticker;
    struct conn_params terms;
    struct listener *listener;
    struct side server, client;
};

static void opened(void *owner, struct control_conn *wire)
{
    struct side *side = owner;
    side->opened++;
    *PUSH(&side->wires) = wire;
    if (side->greeting)
        conn_send(wire, side->greeting);
}

static void heard(void *owner, struct control_conn *wire, json_t *message)
{
    ((struct side *)owner)->heard++;
}

static void closed(void *owner, struct control_conn *wire, const char *why)
{
    struct side *side = owner;
    side->closed++;
    EACH (known, &side->wires)
        *known = *known == wire ? NULL : *known;
}

static const struct conn_events events = {opened, heard, closed};

static void tick(uv_timer_t *timer)
{
}

static void rig_open(struct gpu_session *rig)
{
    struct error err;
    *rig = (struct gpu_session){.terms.silence_s = 120};
    randombytes_buf(rig->terms.secret, SECRET_BYTES);
    assert_int_equal(uv_loop_init(&rig->loop), 0);
    uv_timer_init(&rig->loop, &rig->ticker);
    uv_timer_start(&rig->ticker, tick, 5, 5);
    rig->listener =
        listener_create(&rig->loop, &rig->terms, "lead", "127.0.0.1", (struct ports){0}, &events, &rig->server, &err);
    assert_non_null(rig->listener);
}

static void rig_close(struct gpu_session *rig)
{
    listener_destroy(rig->listener);
    EACH (wire, &rig->client.wires)
        conn_close(*wire);
    uv_close((uv_handle_t *)&rig->ticker, NULL);
    uv_run(&rig->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&rig->loop), 0);
    list_free(&rig->server.wires);
    list_free(&rig->client.wires);
}

static void await(struct gpu_session *rig, const int *count, int wanted)
{
    while (*count < wanted)
        uv_run(&rig->loop, UV_RUN_ONCE);
}

static void call(struct gpu_session *rig, const struct conn_params *terms, const char *name, int port)
{
    conn_open(&rig->loop, terms, name, "127.0.0.1", port ? port : listener_port(rig->listener), 60, &events,
              &rig->client);
}

static void only_the_runs_secret_and_the_right_listener_open_a_wire(void **state)
{
    struct gpu_session rig;
    rig_open(&rig);
    struct conn_params other = rig.terms;
    other.secret[0] ^= 1;
    call(&rig, &other, "lead", 0);
    call(&rig, &rig.terms, "another", 0);
    await(&rig, &rig.client.closed, 2);
    assert_int_equal(rig.client.opened + rig.server.opened + rig.server.closed, 0);
    call(&rig, &rig.terms, "lead", 0);
    await(&rig, &rig.server.opened, 1);
    await(&rig, &rig.client.opened, 1);
    rig_close(&rig);
}

static void a_message_over_the_limit_closes_its_wire_unread(void **state)
{
    struct gpu_session rig;
    rig_open(&rig);
    AUTO_FREE char *filler = memset(xcalloc(1, LONGEST_WIRE_MESSAGE + 1), 'x', LONGEST_WIRE_MESSAGE);
    AUTO_JSON *huge = json_pack("{ss}", "line", filler);
    rig.client.greeting = huge;
    call(&rig, &rig.terms, "lead", 0);
    await(&rig, &rig.client.closed, 1);
    assert_int_equal(rig.server.heard, 0);
    rig_close(&rig);
}

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int connect_to(const struct gpu_session *rig)
{
    struct sockaddr_in address = loopback(listener_port(rig->listener));
    int end = socket(AF_INET, SOCK_STREAM, 0);
    assert_true(end >= 0 && connect(end, (struct sockaddr *)&address, sizeof address) == 0);
    return end;
}

static void pass_on(int from, int to, struct text *recording)
{
    char bytes[4096];
    ssize_t length = recv(from, bytes, sizeof bytes, MSG_DONTWAIT);
    if (length > 0 && write(to, bytes, (size_t)length) == length)
        text_add_bytes(recording, bytes, (size_t)length);
}

static void what_crosses_the_network_can_be_neither_read_nor_played_again(void **state)
{
    struct gpu_session rig;
    rig_open(&rig);
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int tap = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), near = -1, far = connect_to(&rig);
    assert_true(tap >= 0 && bind(tap, (struct sockaddr *)&address, size) == 0 && listen(tap, 1) == 0 &&
                getsockname(tap, (struct sockaddr *)&address, &size) == 0);
    AUTO_JSON *message = json_pack("{ss}", "type", "in the clear");
    AUTO_TEXT sent = {0}, answered = {0};
    rig.client.greeting = message;
    call(&rig, &rig.terms, "lead", ntohs(address.sin_port));
    while (!rig.server.heard) {
        uv_run(&rig.loop, UV_RUN_ONCE);
        near = near < 0 ? accept(tap, NULL, NULL) : near;
        if (near >= 0) {
            pass_on(near, far, &sent);
            pass_on(far, near, &answered);
        }
    }
    assert_null(memmem(text_string(&sent), sent.length, "clear", 5));
    assert_null(memmem(text_string(&sent), sent.length, rig.terms.secret, SECRET_BYTES));

    int again = connect_to(&rig);
    assert_int_equal(write(again, text_string(&sent), sent.length), sent.length);
    for (char byte; recv(again, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL) > 0 || errno == EAGAIN; errno = 0)
        uv_run(&rig.loop, UV_RUN_ONCE);
    assert_int_equal(rig.server.opened + rig.server.heard, 2);
    int ends[] = {tap, near, far, again};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        close(ends[i]);
    rig_close(&rig);
}

static void hand_over(void *owner, struct control_conn *wire, json_t *message)
{
    ((struct side *)owner)->heard++;
    conn_hand_over(wire, &events, owner);
}

static void thousands_connect_under_the_usual_limit_on_files(void **state)
{
    enum { AGENTS = 3000, AT_ONCE = 250 };
    static const struct conn_events admitting = {opened, hand_over, closed};
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    if (limit.rlim_max < 2 * AGENTS + 100) /* both ends are in this process */
        skip();
    limit.rlim_cur = 1024;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    struct gpu_session rig;
    struct error err;
    rig_open(&rig);
    listener_destroy(rig.listener);
    rig.listener =
        listener_create(&rig.loop, &rig.terms, "lead", "127.0.0.1", (struct ports){0}, &admitting, &rig.server, &err);
    AUTO_JSON *join = json_pack("{ss}", "type", "join");
    rig.client.greeting = join;
    for (int agent = 1; agent <= AGENTS; agent++) {
        call(&rig, &rig.terms, "lead", 0);
        await(&rig, &rig.server.heard, agent - AT_ONCE);
    }
    await(&rig, &rig.server.heard, AGENTS);
    assert_int_equal(rig.client.closed + rig.server.closed, 0);
    EACH (wire, &rig.server.wires)
        conn_close(*wire);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_runs_secret_and_the_right_listener_open_a_wire),
        cmocka_unit_test(a_message_over_the_limit_closes_its_wire_unread),
        cmocka_unit_test(what_crosses_the_network_can_be_neither_read_nor_played_again),
        cmocka_unit_test(thousands_connect_under_the_usual_limit_on_files),
    };
    alarm(120);
    signal(SIGPIPE, SIG_IGN);
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
