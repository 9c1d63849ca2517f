#include "net/connect.h"

#include <stdlib.h>

enum { PAUSE_MS = 200 };

struct connect_attempt {
    uv_timer_t pause, deadline;
    int open_handles;
    struct conn_params terms;
    json_t *place;
    size_t attempts;
    double within_s;
    struct control_conn *wire;
    char *why;
    dial_done done;
    void *owner;
};

static void handle_closed(uv_handle_t *handle)
{
    struct connect_attempt *dial = handle->data;
    if (--dial->open_handles)
        return;
    json_decref(dial->place);
    free(dial->why);
    free(dial);
}

void connect_cancel(struct connect_attempt *dial)
{
    if (!dial)
        return;
    conn_close(dial->wire);
    uv_close((uv_handle_t *)&dial->pause, handle_closed);
    uv_close((uv_handle_t *)&dial->deadline, handle_closed);
}

static const json_t *targets(const struct connect_attempt *dial)
{
    return json_object_get(dial->place, "at");
}

static void opened(void *owner, struct control_conn *wire)
{
    struct connect_attempt *dial = owner;
    dial->wire = NULL;
    connect_cancel(dial);
    dial->done(dial->owner, wire, NULL);
}

static void try_next(uv_timer_t *timer);

static void note_failure(struct connect_attempt *dial, const char *why)
{
    const json_t *first = json_array_get(targets(dial), 0);
    if (!dial->why)
        dial->why = xformat("%s port %d: %s", first ? json_string_value(json_array_get(first, 0)) : "no address,",
                            (int)json_integer_value(json_array_get(first, 1)), why);
}

static void failed(void *owner, struct control_conn *wire, const char *why)
{
    struct connect_attempt *dial = owner;
    dial->wire = NULL;
    note_failure(dial, why);
    uv_timer_start(&dial->pause, try_next, dial->attempts % json_array_size(targets(dial)) ? 0 : PAUSE_MS, 0);
}

static void try_next(uv_timer_t *timer)
{
    static const struct conn_events events = {.on_open = opened, .on_closed = failed};
    struct connect_attempt *dial = timer->data;
    size_t count = json_array_size(targets(dial));
    const char *name = json_get_text(dial->place, "name"), *address;
    int port;
    if (!count || !name ||
        json_unpack(json_array_get(targets(dial), dial->attempts++ % count), "[si]", &address, &port) != 0)
        return;
    /* Long enough for a lost SYN to be sent again, if that leaves time for the other addresses. */
    double connect_s = MIN(dial->within_s / (double)MIN(count, 4), 3.5);
    dial->wire = conn_open(timer->loop, &dial->terms, name, address, port, connect_s, &events, dial);
}

static void time_is_up(uv_timer_t *timer)
{
    struct connect_attempt *dial = timer->data;
    note_failure(dial, "no answer");
    connect_cancel(dial);
    dial->done(dial->owner, NULL, dial->why);
}

struct connect_attempt *connect_start(uv_loop_t *loop, const struct conn_params *terms, const json_t *place,
                                      double within_s, dial_done done, void *owner)
{
    struct connect_attempt *dial = xcalloc(1, sizeof *dial);
    *dial = (struct connect_attempt){.open_handles = 2,
                                     .terms = *terms,
                                     .place = json_incref((json_t *)place),
                                     .within_s = within_s,
                                     .done = done,
                                     .owner = owner};
    uv_timer_init(loop, &dial->pause);
    uv_timer_init(loop, &dial->deadline);
    dial->pause.data = dial->deadline.data = dial;
    uv_timer_start(&dial->pause, try_next, 0, 0);
    uv_timer_start(&dial->deadline, time_is_up, (uint64_t)(within_s * 1e3), 0);
    return dial;
}
