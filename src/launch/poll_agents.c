#include "launch/poll_agents.h"

#include <sodium.h>

#include "launch/launcher.h"

/* In times the node timeout: how long to wait for another run to leave the nodes. */
enum { BUSY_PATIENCE = 2 };

static bool is_awaited(const struct seat *seat)
{
    return seat->state != SEAT_OUT && !seat->here && !seat->is_leaving && seat->line->open;
}

static size_t count_here(const struct launch *launch, const char *flag)
{
    size_t count = 0;
    EACH (seat, &launch->seats)
        count += seat->state != SEAT_OUT && seat->here && (!flag || json_get_bool(seat->here, flag));
    return count;
}

/* `silent` has had its time already, and is waited for only while no other has answered, or one has heard it lately. */
static void call_and_wait(struct launch *launch, bool exclusive, const struct seat *silent, double patience_s)
{
    const struct plan *plan = &launch->request->plan;
    AUTO_JSON *call = json_pack("{ss sI ss? ss? sb sb sb}", "type", "call", "epoch", (json_int_t)launch->epoch, "ports",
                                plan->ports, "interface", plan->control_interface, "listen", launch->seats.count > 1,
                                "exclusive", exclusive, "guarded", launch->guarded);
    conn_params_write(&launch->terms, call);
    EACH (seat, &launch->seats) {
        json_decref(seat->here);
        seat->here = NULL;
    }
    EACH (line, &launch->lines)
        line_send(*line, call);
    for (double until_s = launch->now_s + patience_s; !launch->stopping && launch->now_s < until_s;
         launch_turn(launch)) {
        bool waiting = false;
        EACH (seat, &launch->seats)
            waiting |=
                is_awaited(seat) && (seat != silent || !count_here(launch, NULL) || count_here(launch, "lead_lives"));
        if (!waiting)
            return;
    }
}

static void lose_absentee(struct launch *launch, struct seat *seat, bool lead_lives)
{
    struct line *line = seat->line;
    /* If we lost a lead that the others did not, the trouble is on our side. And a node whose line ended long before
     * its lead did would have been named by that lead. */
    bool outlived_line =
        launch->lead && !line->open && launch->lead->heard_s - line->ended_s > 2 * launch->terms.silence_s;
    bool alive = (lead_lives && (seat == launch->lead || !launch->done)) || outlived_line;
    AUTO_FREE char *detail = xformat("%s%s: %s", alive ? "the line to it dropped" : "it stopped answering",
                                     seat == launch->lead ? " while it led the run" : "",
                                     line->open ? "nothing came from it in time" : line_last_words(line));
    if (seat->is_leaving)
        seat_lose(launch, seat, "preempted", "its agent got SIGTERM, as from a scheduler or a shutdown");
    else
        seat_lose(launch, seat, alive ? "connection-lost" : "node-lost", detail);
}

static void stop_for_lack_of_answers(struct launch *launch)
{
    struct seat *last = launch->lead;
    bool left = false;
    EACH (seat, &launch->seats) {
        left |= seat->is_leaving;
        last = last || seat->state == SEAT_OUT ? last : seat;
    }
    if (left)
        launch_stop(launch, END_PREEMPTED, "the agents got SIGTERM, as from a scheduler or a shutdown");
    else if (!last)
        launch_stop(launch, END_FINISHED, "no node could take part");
    else if (launch->launcher == &local_launcher && !last->line->open)
        launch_stop(launch, END_LEAD_LOST, "the lead agent ended before the run did, with %s",
                    child_end_label(&last->line->end).text);
    else
        launch_stop(launch, END_LEAD_LOST,
                    "no node answers any more, so the connection to them may have dropped. %s: %s", last->node,
                    last->line->open ? "nothing came from it in time" : line_last_words(last->line));
}

static bool settle(struct launch *launch)
{
    bool absent = false, lead_lives = count_here(launch, "lead_lives");
    EACH (seat, &launch->seats)
        absent |= seat->state != SEAT_OUT && !seat->here;
    if (launch->stopping || (absent && launch_job_has_ended(launch)))
        return false;
    if (!count_here(launch, NULL)) {
        stop_for_lack_of_answers(launch);
        return false;
    }
    EACH (seat, &launch->seats) {
        if (seat->state != SEAT_OUT && !seat->here)
            lose_absentee(launch, seat, lead_lives);
        else if (json_get_bool(seat->here, "busy"))
            seat_lose(launch, seat, "node-busy", "another run of shakedown is testing it");
    }
    if (!count_here(launch, NULL))
        launch_stop(launch, END_FINISHED, "no node is free");
    return !launch->stopping;
}

static bool claims_nodes(const struct launch *launch)
{
    const struct request *request = launch->request;
    return !request->dry_run &&
           (request->command == COMMAND_RUN || !(launch->ranked || launch->launcher == &local_launcher));
}

static bool are_distinct(struct launch *launch)
{
    AUTO_JSON *machines = json_object();
    EACH (seat, &launch->seats) {
        const char *machine = json_get_text(seat->here, "machine"),
                   *other = machine ? json_get_text(machines, machine) : NULL;
        if (other && !launch->ranked)
            launch_stop(launch, END_REFUSED, "%s and %s are the same machine; list it once", other, seat->node);
        else if (machine)
            json_object_set_new(machines, machine, json_text(seat->node));
    }
    return !launch->stopping;
}

bool roll_call_first(struct launch *launch)
{
    double silence_s = launch->terms.silence_s, until_s = launch->now_s + BUSY_PATIENCE * silence_s;
    call_and_wait(launch, claims_nodes(launch), NULL, silence_s);
    /* Two runs that each hold some of the nodes both let go, and whichever asks again first gets them all. */
    while (are_distinct(launch) && count_here(launch, "busy") && launch->now_s < until_s) {
        launch_waiting(launch, "waiting: another run of shakedown has %zu of the nodes", count_here(launch, "busy"));
        call_and_wait(launch, false, NULL, silence_s);
        for (double then_s = launch->now_s + randombytes_uniform(1000) / 1e3; launch->now_s < then_s;)
            launch_turn(launch);
        call_and_wait(launch, true, NULL, silence_s);
    }
    return settle(launch);
}

bool roll_call_after_lead(struct launch *launch)
{
    /* A lead that has only lost its line tells the others so, which takes a moment. */
    for (double until_s = launch->now_s + 1.5;
         !launch->lead->line->open && launch->seats.count > 1 && launch->now_s < until_s;)
        launch_turn(launch);
    launch->epoch++;
    /* An agent answers once its workers are gone, which one that is stuck in the driver delays. */
    double patience_s = launch->terms.silence_s + fmin(launch->terms.silence_s, 25);
    call_and_wait(launch, claims_nodes(launch), launch->done ? NULL : launch->lead, patience_s);
    return settle(launch);
}
