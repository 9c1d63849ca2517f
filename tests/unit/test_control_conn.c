/* Control connections, over loopback. */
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
    int opened, received, closed;
    const json_t *greeting; /* it is sent on each connection that opens */
    LIST(struct control_conn *) conns;
};

struct fixture {
    uv_loop_t loop;
    uv_timer_t ticker;
    struct conn_params params;
    struct listener *listener;
    struct side server, client;
};

static void opened(void *owner, struct control_conn *conn)
{
    struct side *side = owner;
    side->opened++;
    *PUSH(&side->conns) = conn;
    if (side->greeting)
        conn_send(conn, side->greeting);
}

static void on_message(void *owner, struct control_conn *conn, json_t *message)
{
    ((struct side *)owner)->received++;
}

static void closed(void *owner, struct control_conn *conn, const char *why)
{
    struct side *side = owner;
    side->closed++;
    EACH (known, &side->conns)
        *known = *known == conn ? NULL : *known;
}

static const struct conn_events events = {opened, on_message, closed};

static void tick(uv_timer_t *timer)
{
}

static void fixture_open(struct fixture *fixture)
{
    struct error err;
    *fixture = (struct fixture){.params.silence_s = 120};
    randombytes_buf(fixture->params.secret, SECRET_BYTES);
    assert_int_equal(uv_loop_init(&fixture->loop), 0);
    uv_timer_init(&fixture->loop, &fixture->ticker);
    uv_timer_start(&fixture->ticker, tick, 5, 5);
    fixture->listener = listener_create(&fixture->loop, &fixture->params, "lead", "127.0.0.1", (struct ports){0},
                                        &events, &fixture->server, &err);
    assert_non_null(fixture->listener);
}

static void fixture_close(struct fixture *fixture)
{
    listener_destroy(fixture->listener);
    EACH (conn, &fixture->client.conns)
        conn_close(*conn);
    uv_close((uv_handle_t *)&fixture->ticker, NULL);
    uv_run(&fixture->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&fixture->loop), 0);
    list_free(&fixture->server.conns);
    list_free(&fixture->client.conns);
}

static void await(struct fixture *fixture, const int *count, int wanted)
{
    while (*count < wanted)
        uv_run(&fixture->loop, UV_RUN_ONCE);
}

static void connect_client(struct fixture *fixture, const struct conn_params *params, const char *name, int port)
{
    conn_open(&fixture->loop, params, name, "127.0.0.1", port ? port : listener_port(fixture->listener), 60, &events,
              &fixture->client);
}

static void only_the_runs_secret_and_the_right_listener_can_connect(void **state)
{
    struct fixture fixture;
    fixture_open(&fixture);
    struct conn_params other = fixture.params;
    other.secret[0] ^= 1;
    connect_client(&fixture, &other, "lead", 0);
    connect_client(&fixture, &fixture.params, "another", 0);
    await(&fixture, &fixture.client.closed, 2);
    assert_int_equal(fixture.client.opened + fixture.server.opened + fixture.server.closed, 0);
    connect_client(&fixture, &fixture.params, "lead", 0);
    await(&fixture, &fixture.server.opened, 1);
    await(&fixture, &fixture.client.opened, 1);
    fixture_close(&fixture);
}

static void a_message_over_the_limit_closes_its_connection_unread(void **state)
{
    struct fixture fixture;
    fixture_open(&fixture);
    AUTO_FREE char *filler = memset(xcalloc(1, MAX_MESSAGE_BYTES + 1), 'x', MAX_MESSAGE_BYTES);
    AUTO_JSON *huge = json_pack("{ss}", "line", filler);
    fixture.client.greeting = huge;
    connect_client(&fixture, &fixture.params, "lead", 0);
    await(&fixture, &fixture.client.closed, 1);
    assert_int_equal(fixture.server.received, 0);
    fixture_close(&fixture);
}

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int connect_to(const struct fixture *fixture)
{
    struct sockaddr_in address = loopback(listener_port(fixture->listener));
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

static void what_crosses_the_network_can_be_neither_read_nor_replayed(void **state)
{
    struct fixture fixture;
    fixture_open(&fixture);
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int tap = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), near = -1, far = connect_to(&fixture);
    assert_true(tap >= 0 && bind(tap, (struct sockaddr *)&address, size) == 0 && listen(tap, 1) == 0 &&
                getsockname(tap, (struct sockaddr *)&address, &size) == 0);
    AUTO_JSON *message = json_pack("{ss}", "type", "in the clear");
    AUTO_TEXT sent = {0}, answered = {0};
    fixture.client.greeting = message;
    connect_client(&fixture, &fixture.params, "lead", ntohs(address.sin_port));
    while (!fixture.server.received) {
        uv_run(&fixture.loop, UV_RUN_ONCE);
        near = near < 0 ? accept(tap, NULL, NULL) : near;
        if (near >= 0) {
            pass_on(near, far, &sent);
            pass_on(far, near, &answered);
        }
    }
    assert_null(memmem(text_string(&sent), sent.length, "clear", 5));
    assert_null(memmem(text_string(&sent), sent.length, fixture.params.secret, SECRET_BYTES));

    int again = connect_to(&fixture);
    assert_int_equal(write(again, text_string(&sent), sent.length), sent.length);
    for (char byte; recv(again, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL) > 0 || errno == EAGAIN; errno = 0)
        uv_run(&fixture.loop, UV_RUN_ONCE);
    assert_int_equal(fixture.server.opened + fixture.server.received, 2);
    int ends[] = {tap, near, far, again};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        close(ends[i]);
    fixture_close(&fixture);
}

static void hand_over(void *owner, struct control_conn *conn, json_t *message)
{
    ((struct side *)owner)->received++;
    conn_hand_over(conn, &events, owner);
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
    struct fixture fixture;
    struct error err;
    fixture_open(&fixture);
    listener_destroy(fixture.listener);
    fixture.listener = listener_create(&fixture.loop, &fixture.params, "lead", "127.0.0.1", (struct ports){0},
                                       &admitting, &fixture.server, &err);
    AUTO_JSON *join = json_pack("{ss}", "type", "join");
    fixture.client.greeting = join;
    for (int agent = 1; agent <= AGENTS; agent++) {
        connect_client(&fixture, &fixture.params, "lead", 0);
        await(&fixture, &fixture.server.received, agent - AT_ONCE);
    }
    await(&fixture, &fixture.server.received, AGENTS);
    assert_int_equal(fixture.client.closed + fixture.server.closed, 0);
    EACH (conn, &fixture.server.conns)
        conn_close(*conn);
    fixture_close(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_runs_secret_and_the_right_listener_can_connect),
        cmocka_unit_test(a_message_over_the_limit_closes_its_connection_unread),
        cmocka_unit_test(what_crosses_the_network_can_be_neither_read_nor_replayed),
        cmocka_unit_test(thousands_connect_under_the_usual_limit_on_files),
    };
    alarm(120);
    signal(SIGPIPE, SIG_IGN);
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
