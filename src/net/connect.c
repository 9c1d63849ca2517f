#include "net/connect.h"

#include <stdlib.h>

enum { PAUSE_MS = 200 };

struct connect_attempt {
    uv_timer_t pause, deadline;
    int open_handles;
    struct conn_params params;
    struct listen_addrs addrs;
    size_t tries;
    double within_s;
    struct control_conn *conn;
    char *why;
    connect_done done;
    void *owner;
};

static void handle_closed(uv_handle_t *handle)
{
    struct connect_attempt *attempt = handle->data;
    if (--attempt->open_handles)
        return;
    listen_addrs_free(&attempt->addrs);
    free(attempt->why);
    free(attempt);
}

void connect_cancel(struct connect_attempt *attempt)
{
    if (!attempt)
        return;
    conn_close(attempt->conn);
    uv_close((uv_handle_t *)&attempt->pause, handle_closed);
    uv_close((uv_handle_t *)&attempt->deadline, handle_closed);
}

static size_t port_count(const struct connect_attempt *attempt)
{
    return (size_t)MAX(attempt->addrs.last_port - attempt->addrs.first_port + 1, 0);
}

/* A target is one port at one address. */
static size_t target_count(const struct connect_attempt *attempt)
{
    return attempt->addrs.addresses.count * port_count(attempt);
}

static void on_open(void *owner, struct control_conn *conn)
{
    struct connect_attempt *attempt = owner;
    attempt->conn = NULL;
    connect_cancel(attempt);
    attempt->done(attempt->owner, conn, NULL);
}

static void try_next(uv_timer_t *timer);

static void note_failure(struct connect_attempt *attempt, const char *why)
{
    if (attempt->why)
        return;
    attempt->why = target_count(attempt)
                       ? xformat("%s port %d: %s", attempt->addrs.addresses.at[0], (int)attempt->addrs.first_port, why)
                       : xstrdup("an unknown address: its node has no network interface that is up");
}

static void on_failure(void *owner, struct control_conn *conn, const char *why)
{
    struct connect_attempt *attempt = owner;
    attempt->conn = NULL;
    note_failure(attempt, why);
    uv_timer_start(&attempt->pause, try_next, attempt->tries % MAX(target_count(attempt), 1) ? 0 : PAUSE_MS, 0);
}

static void try_next(uv_timer_t *timer)
{
    static const struct conn_events events = {.on_open = on_open, .on_closed = on_failure};
    struct connect_attempt *attempt = timer->data;
    size_t count = target_count(attempt), ports = port_count(attempt);
    if (!count || !ports || !attempt->addrs.name)
        return;
    size_t target = attempt->tries++ % count;
    /* Wait long enough for a lost SYN to be sent again, if that leaves time for the other addresses. */
    double connect_s = MIN(attempt->within_s / (double)MIN(count, 4), 3.5);
    attempt->conn =
        conn_open(timer->loop, &attempt->params, attempt->addrs.name, attempt->addrs.addresses.at[target / ports],
                  (int)attempt->addrs.first_port + (int)(target % ports), connect_s, &events, attempt);
}

static void on_deadline(uv_timer_t *timer)
{
    struct connect_attempt *attempt = timer->data;
    note_failure(attempt, "no answer");
    connect_cancel(attempt);
    attempt->done(attempt->owner, NULL, attempt->why);
}

struct connect_attempt *connect_start(uv_loop_t *loop, const struct conn_params *params,
                                      const struct listen_addrs *addrs, double within_s, connect_done done, void *owner)
{
    struct connect_attempt *attempt = xcalloc(1, sizeof *attempt);
    *attempt = (struct connect_attempt){
        .open_handles = 2, .params = *params, .within_s = within_s, .done = done, .owner = owner};
    shape_copy(&listen_addrs_shape, &attempt->addrs, addrs);
    uv_timer_init(loop, &attempt->pause);
    uv_timer_init(loop, &attempt->deadline);
    attempt->pause.data = attempt->deadline.data = attempt;
    uv_timer_start(&attempt->pause, try_next, 0, 0);
    uv_timer_start(&attempt->deadline, on_deadline, (uint64_t)(within_s * 1e3), 0);
    return attempt;
}
