#include "launch/launch.h"

#include <sodium.h>
#include <stdarg.h>
#include <stdlib.h>

#include "launch/launcher.h"

enum { TICK_MS = 50 };

/* An agent may need this long to give up on a worker that is stuck. */
static const double DISMISSAL_S = 25;

static void tick(uv_timer_t *timer)
{
    struct launch *launch = timer->data;
    launch->now_s += TICK_MS / 1e3;
    if (launch->now_s - launch->pinged_s < launch->terms.silence_s / 3)
        return;
    launch->pinged_s = launch->now_s;
    EACH (line, &launch->lines)
        line_send(*line, NULL);
}

bool launch_open(struct launch *launch, struct error *err)
{
    int status = uv_loop_init(&launch->loop);
    if (status != 0)
        return FAIL(err, "cannot start the run: %s", uv_strerror(status));
    raise_file_limit();
    randombytes_buf(launch->terms.secret, sizeof launch->terms.secret);
    launch->terms.silence_s = launch->request->plan.node_timeout_s;
    launch->seat_indexes = json_object();
    uv_timer_init(&launch->loop, &launch->ticker);
    launch->ticker.data = launch;
    uv_timer_start(&launch->ticker, tick, TICK_MS, TICK_MS);
    return true;
}

void launch_turn(struct launch *launch)
{
    uv_run(&launch->loop, UV_RUN_ONCE);
}

bool launch_job_has_ended(struct launch *launch)
{
    return launch->launcher->has_ended && launch->launcher->has_ended(launch);
}

void launch_stop(struct launch *launch, enum ending reason, const char *format, ...)
{
    if (launch->stopping)
        return;
    launch->stopping = true;
    launch->reason = reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(launch->detail.message, sizeof launch->detail.message, format, arguments);
    va_end(arguments);
}

static void tell(struct launch *launch, void (*event)(void *, const char *), const char *format, va_list arguments)
{
    char line[2048];
    vsnprintf(line, sizeof line, format, arguments);
    AUTO_FREE char *clean = redact(&launch->redactor, line);
    event(launch->owner, clean);
}

void launch_progress(struct launch *launch, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tell(launch, launch->events->on_progress, format, arguments);
    va_end(arguments);
}

void launch_waiting(struct launch *launch, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tell(launch, launch->events->on_waiting, format, arguments);
    va_end(arguments);
}

void launch_note(struct launch *launch, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tell(launch, launch->events->on_note, format, arguments);
    va_end(arguments);
}

struct seat *launch_add_seat(struct launch *launch, const char *tag, const char *node)
{
    json_object_set_new(launch->seat_indexes, tag, json_integer((json_int_t)launch->seats.count));
    struct seat *seat = PUSH(&launch->seats);
    *seat = (struct seat){.tag = xstrdup(tag), .node = xstrdup(node)};
    return seat;
}

void launch_announce_nodes(struct launch *launch)
{
    launch->events->on_nodes(launch->owner);
    EACH (node, &launch->request->nodes)
        launch->events->on_record(launch->owner, fact_of_node(*node));
    EACH (obstacle, &launch->request->plan.kubernetes.obstacles) {
        if (obstacle->node)
            launch_record(launch, fact_of_node(obstacle->node));
        launch_record(launch,
                      fact_incident(check_with(CHECK_RUNS_FIRST), obstacle->cause, obstacle->node, obstacle->detail));
    }
}

void launch_record(struct launch *launch, json_t *record)
{
    if (launch->launcher->excuse && fact_kind(record) == FACT_INCIDENT &&
        streq(json_get_text(record, "cause"), "node-lost"))
        launch->launcher->excuse(launch, record);
    launch->events->on_record(launch->owner, record);
}

void launch_incident(struct launch *launch, const char *cause, const char *node, const char *detail)
{
    json_decref(launch->doubt);
    launch->doubt = NULL;
    int check = facts_current_check(launch->facts);
    json_t *record = fact_incident(check, cause, node, detail);
    if (check_is(check, CHECK_LONG_RUNNING))
        fact_stamp_incident(record);
    launch_record(launch, record);
}

void seat_lose(struct launch *launch, struct seat *seat, const char *cause, const char *detail)
{
    bool known = false; /* from another rank of its node */
    EACH (incident, &launch->facts->incidents)
        known |= launch->ranked && streq(incident->node, seat->node);
    if (cause && !known && seat->state != SEAT_OUT && launch->facts->end.reason == UNKNOWN)
        launch_incident(launch, cause, seat->node, detail);
    seat->state = SEAT_OUT;
    if (seat->line && seat->line->seats == 1)
        line_end(seat->line);
}

void seat_send(struct seat *seat, json_t *message)
{
    json_object_set_new(message, "to", json_text(seat->tag));
    line_send(seat->line, message);
    json_decref(message);
}

static bool awaits_an_agent(const struct launch *launch)
{
    EACH (line, &launch->lines) {
        bool whole = (*line)->open;
        for (size_t i = 0; whole && i < (*line)->seats; i++)
            whole = launch->seats.at[(*line)->first_seat + i].state == SEAT_READY;
        if (whole)
            return true;
    }
    return false;
}

static void close_lines(struct launch *launch)
{
    EACH (line, &launch->lines) {
        /* A line may be the agent itself. An ssh ends with us, by its tether. */
        if (launch->detached && (*line)->child)
            child_let_go((*line)->child);
        else
            line_dismiss(*line);
    }
    double until_s = launch->now_s + fmin(DISMISSAL_S, 2 * launch->terms.silence_s);
    while (!launch->detached && !launch->hurried && launch->now_s < until_s && awaits_an_agent(launch))
        launch_turn(launch);
    EACH (line, &launch->lines)
        if (!launch->detached)
            line_end(*line);
    EACH (line, &launch->lines)
        while ((*line)->open)
            launch_turn(launch);
}

void launch_close(struct launch *launch)
{
    launch_stop(launch, END_FINISHED, "it is over");
    close_lines(launch);
    if (launch->launcher->clean_up)
        launch->launcher->clean_up(launch);
    uv_close((uv_handle_t *)&launch->ticker, NULL);
    EACH (line, &launch->lines) {
        text_free(&(*line)->said);
        free(*line);
    }
    EACH (seat, &launch->seats) {
        free(seat->tag);
        free(seat->node);
        free(seat->host);
        text_free(&seat->partial);
        json_decref(seat->here);
    }
    redactor_free(&launch->redactor);
    list_free(&launch->lines);
    list_free(&launch->seats);
    json_decref(launch->seat_indexes);
    json_decref(launch->done);
    json_decref(launch->doubt);
    json_decref(launch->detached);
}
