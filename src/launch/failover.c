/* Appointing a lead, passing on what it says, and appointing another when it is lost. */
#include "agent/protocol.h"
#include "judge/judge.h"
#include "launch/launcher.h"
#include "launch/poll_agents.h"

/* After that many, it is not the leads that are at fault. */
enum { MOST_RESIGNATIONS = 2 };

/* The lead needs longer than a worker may take to die. mpirun follows its SIGTERM with SIGKILL within a second. */
static const double STOP_GRACE_S = 30, RANK_STOP_GRACE_S = 0.2;

/* How long srun or kubectl may take to say why an agent ended. */
static const double LAUNCHER_GRACE_S = 5;

static void keep(json_t **slot, json_t *message)
{
    json_decref(*slot);
    *slot = json_incref(message);
}

/* False if the lead's word on a node is not to be kept. */
static bool accept_incident(struct launch *launch, const json_t *record)
{
    const char *node = json_get_text(record, "node");
    bool of_worker = json_get_bool(record, "of_worker"), kept = !node || of_worker;
    if (launch_job_has_ended(launch))
        return false;
    EACH (seat, &launch->seats) {
        if (!streq(seat->node, node) || seat->state == SEAT_OUT || of_worker)
            continue;
        kept = true;
        seat_lose(launch, seat, NULL, NULL);
    }
    if (kept)
        keep(&launch->doubt, NULL);
    return kept;
}

static void send_piece(struct launch *launch, bool first)
{
    struct error err;
    json_t *piece = launch->libraries ? library_files_piece(launch->libraries, first, &err) : NULL;
    if (first && piece)
        launch_progress(launch, "sending %s of libraries", bytes_label(launch->libraries->bytes).text);
    if (piece)
        seat_send(launch->lead, piece);
    else if (launch->libraries)
        launch_stop(launch, END_REFUSED, "--libs: %s", err.message);
}

/* Every node is back, so there is none to name. It did happen, though. */
static void settle_doubt(struct launch *launch)
{
    AUTO_FREE char *detail =
        launch->doubt ? xformat("%s, and then all answered again", json_get_text(launch->doubt, "resigned")) : NULL;
    if (detail)
        launch_incident(launch, "connect-failed", NULL, detail);
}

static void hear_lead(struct launch *launch, json_t *message)
{
    json_t *record = json_object_get(message, "record");
    const char *node = json_get_text(message, "node"), *line = json_get_text(message, "line");
    if (launch->facts->end.reason != UNKNOWN || launch->done)
        return;
    /* The next lead has named those that it can't reach before it has any other fact. */
    if (message_is(message, "fact") && fact_kind(record) != FACT_INCIDENT)
        settle_doubt(launch);
    if (message_is(message, "fact") && (fact_kind(record) != FACT_INCIDENT || accept_incident(launch, record)))
        launch_record(launch, json_incref(record));
    else if (message_is(message, "log") && node && line)
        launch->events->on_log(launch->owner, node, line);
    else if (message_is(message, "fetch"))
        send_piece(launch, json_get_int(message, "number") == 0);
    else if (message_is(message, "leading"))
        launch->leading = true;
    else if (message_is(message, "detached"))
        keep(&launch->detached, message);
    else if (message_is(message, "done"))
        keep(&launch->done, message);
}

/* The lead sees an agent's connection close before the launcher says why, and the reason may clear the node. */
static bool awaits_launcher(const struct launch *launch, const json_t *message)
{
    const json_t *record = json_object_get(message, "record");
    if (!launch->launcher->excuse || launch->stopping || !streq(json_get_text(record, "cause"), "node-lost"))
        return false;
    EACH (seat, &launch->seats)
        if (streq(seat->node, json_get_text(record, "node")) && seat->state != SEAT_OUT && seat->line->open)
            return true;
    return false;
}

void seat_hear(struct launch *launch, struct seat *seat, json_t *message)
{
    const char *cause = json_get_text(message, "cause"), *detail = json_get_text(message, "detail");
    if (message_is(message, "started"))
        seat->state = SEAT_READY;
    else if (message_is(message, "here") && json_get_int(message, "epoch") == launch->epoch)
        keep(&seat->here, message);
    else if (message_is(message, "leaving"))
        seat->is_leaving = true;
    else if (message_is(message, "trouble") && detail)
        seat_lose(launch, seat, cause ? cause : "launch-failed", detail);
    else if (seat == launch->lead && launch->following && (launch->held.count || awaits_launcher(launch, message)))
        *PUSH(&launch->held) = (struct held_message){json_incref(message), launch->now_s + LAUNCHER_GRACE_S};
    else if (seat == launch->lead)
        hear_lead(launch, message);
}

/* Turns the loop, and returns when no message of the lead is held back. */
static void turn_and_release(struct launch *launch)
{
    launch_turn(launch);
    for (size_t i = 0; i < launch->held.count; i++) {
        struct held_message held = launch->held.at[i];
        while (launch->now_s < held.until_s && awaits_launcher(launch, held.message))
            launch_turn(launch);
        hear_lead(launch, held.message);
        json_decref(held.message);
    }
    list_free(&launch->held);
}

static json_t *checks_done(const struct facts *facts)
{
    json_t *names = json_array();
    EACH (end, &facts->check_ends)
        json_array_append_new(names, json_string(check_names[end->check]));
    return names;
}

static double current_check_elapsed_s(const struct facts *facts)
{
    int check = facts_current_check(facts);
    return check != UNKNOWN && checks[check]->elapsed_s ? checks[check]->elapsed_s(facts) : 0;
}

static void appoint(struct launch *launch)
{
    AUTO_JSON *retired = launch->epoch ? judge_excluded_nodes(launch->facts, launch->catalog) : json_object();
    json_t *members = json_array();
    size_t resignations = 0;
    launch->lead = NULL;
    EACH (seat, &launch->seats) {
        resignations += seat->has_resigned;
        if (seat->state == SEAT_OUT)
            continue;
        json_array_append_new(members, json_pack("[ss]", seat->tag, seat->node));
        if (!launch->lead || (launch->lead->has_resigned && !seat->has_resigned))
            launch->lead = seat;
    }
    if (!launch->lead) {
        json_decref(members);
        return;
    }
    launch->leading = false;
    keep(&launch->done, NULL);
    launch->lead->heard_s = launch->now_s;
    bool may_resign = !launch->ranked && resignations < MOST_RESIGNATIONS && !launch->lead->has_resigned &&
                      json_array_size(members) > 1;
    seat_send(launch->lead,
              json_pack("{ss so so so sb sb sb sb sI so sO sf}", "type", "lead", "request",
                        shape_write(&request_shape, launch->request), "catalog",
                        shape_write(&catalog_shape, launch->catalog), "members", members, "ranked", launch->ranked,
                        "may_resign", may_resign, "libs", launch->libraries != NULL, "detach", launch->detach, "sweeps",
                        (json_int_t)launch->facts->sweeps.count, "checks_done", checks_done(launch->facts), "retired",
                        retired, "resumed_at_s", current_check_elapsed_s(launch->facts)));
}

static bool is_leading(const struct launch *launch)
{
    const struct seat *lead = launch->lead;
    return lead && !launch->done && !launch->detached && launch->facts->end.reason == UNKNOWN && lead->line->open &&
           launch->now_s - lead->heard_s < launch->terms.silence_s;
}

/* What was under way when a node went says nothing of the other nodes. What had already failed still stands. */
static void void_open_sweeps(struct launch *launch)
{
    for (size_t id = 0; id < launch->facts->sweeps.count && launch->facts->end.reason == UNKNOWN; id++) {
        const struct sweep *sweep = &launch->facts->sweeps.at[id];
        bool settled = sweep->complete;
        EACH (stop, &sweep->stops)
            settled |= stop->kind != STOP_ENDED && stop->kind != STOP_WAITING && !streq(stop->cause, "peer-lost");
        if (!settled)
            launch->events->on_record(launch->owner, fact_sweep_lost((int64_t)id, NULL));
    }
}

/* mpirun ends the whole job at once, before the lead would have named the node. */
static void notice_lost_ranks(struct launch *launch)
{
    EACH (seat, &launch->seats) {
        if (seat->state == SEAT_OUT || seat->line->open || seat->is_leaving || seat == launch->lead)
            continue;
        AUTO_FREE char *detail = xformat("rank %s stopped answering: %s", seat->tag, line_last_words(seat->line));
        seat_lose(launch, seat, "node-lost", detail);
    }
}

static void follow_lead(struct launch *launch)
{
    while (is_leading(launch) && !launch->leading && !launch->stopping)
        turn_and_release(launch);
    AUTO_JSON *follow =
        launch->lead ? json_pack("{ss sO?}", "type", "follow", "place", json_object_get(launch->lead->here, "place"))
                     : NULL;
    EACH (line, &launch->lines)
        if (launch->leading)
            line_send(*line, follow);
    while (is_leading(launch) && !launch->stopping) {
        turn_and_release(launch);
        if (launch->ranked)
            notice_lost_ranks(launch);
    }
    if (!is_leading(launch))
        return;
    seat_send(launch->lead, json_pack("{ss}", "type", "stop"));
    double until_s = launch->now_s + (launch->ranked ? RANK_STOP_GRACE_S : STOP_GRACE_S);
    while (is_leading(launch) && !launch->hurried && launch->now_s < until_s)
        turn_and_release(launch);
}

static bool is_over(const struct launch *launch)
{
    return launch->stopping || launch->detached || launch->facts->end.reason != UNKNOWN;
}

static bool replace_lead(struct launch *launch)
{
    struct seat *old = launch->lead;
    if (!old || launch->ranked || launch->epoch > (int64_t)launch->seats.count + MOST_RESIGNATIONS) {
        launch_stop(launch, old && old->is_leaving ? END_PREEMPTED : END_LEAD_LOST, "the lead agent %s",
                    old && old->is_leaving ? "got SIGTERM" : "ended before the run did");
        return false;
    }
    const char *resigned = json_get_text(launch->done, "resigned");
    if (resigned && json_get_bool(launch->done, "lost_touch"))
        keep(&launch->doubt, launch->done);
    if (launch->seats.count > 1)
        launch_progress(launch, "calling the roll: %s%s", resigned ? resigned : old->node,
                        resigned ? "" : " no longer leads");
    if (!roll_call_after_lead(launch))
        return false;
    void_open_sweeps(launch);
    old->has_resigned = old->state != SEAT_OUT;
    return true;
}

void launch_conduct(struct launch *launch)
{
    launch->launcher->start(launch);
    for (bool going = !launch->stopping && roll_call_first(launch); going;
         going = !is_over(launch) && replace_lead(launch)) {
        appoint(launch);
        launch->following = true;
        follow_lead(launch);
        launch->following = false;
    }
    if (!launch->stopping || launch->facts->end.reason != UNKNOWN)
        return;
    launch_job_has_ended(launch);
    bool lost_a_node = false;
    EACH (incident, &launch->facts->incidents)
        lost_a_node |= streq(incident->cause, "node-lost");
    if (lost_a_node && launch->ranked)
        void_open_sweeps(launch);
}
