/* Usage: crowd SHAKEDOWN AGENTS FOLDER
 * Plays the operator's command and that many agents to a real lead, over loopback. It leaves the journal in FOLDER,
 * and prints what the lead used. */
#include "crowd.h"

#include <sodium.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "agent/protocol.h"
#include "base/child.h"
#include "base/clock.h"
#include "base/machine.h"
#include "base/shell.h"
#include "judge/exclusion.h"
#include "model/catalog.h"
#include "model/facts.h"
#include "report/run_folder.h"

#define LEAD "lead"

/* Agents that call at once. */
enum { CALLERS = 256, SILENCE_S = 30 };

struct crowd {
    uv_loop_t loop;
    struct conn_params terms;
    struct request request;
    struct catalog catalog;
    struct folder folder;
    struct child *lead;
    struct text pieces; /* of the lead's next message */
    json_t *place;
    LIST(struct crowd_agent) agents;
    size_t called;
    struct error err;
};

static void lead_ordered(void *owner, struct control_conn *wire, json_t *message)
{
    struct crowd_agent *agent = owner;
    if (message_is(message, "start"))
        *PUSH(&agent->jobs) = (struct crowd_job){json_incref(message), -1};
    EACH (job, &agent->jobs) {
        if (json_get_int(job->start, "job") != json_get_int(message, "job"))
            continue;
        job->step++;
        if (!crowd_work(agent, job, json_object_get(message, "values"))) {
            json_decref(job->start);
            *job = agent->jobs.at[--agent->jobs.count];
        }
        return;
    }
}

static void lead_left(void *agent, struct control_conn *wire, const char *why)
{
    ((struct crowd_agent *)agent)->wire = NULL;
}

static void call_next(struct crowd *crowd);

static void reached_lead(void *owner, struct control_conn *wire, const char *why)
{
    static const struct conn_events events = {.on_message = lead_ordered, .on_closed = lead_left};
    struct crowd_agent *agent = owner;
    if (!wire) {
        error_set(&agent->crowd->err, NULL, "%s can't reach the lead: %s", agent->name, why);
        return;
    }
    AUTO_JSON *join = json_pack("{ss si ss ss}", "type", "join", "epoch", 0, "tag", agent->name, "host", agent->name);
    agent->wire = wire;
    conn_hand_over(wire, &events, agent);
    conn_send(wire, join);
    call_next(agent->crowd);
}

static void call_next(struct crowd *crowd)
{
    if (crowd->called < crowd->agents.count)
        connect_start(&crowd->loop, &crowd->terms, crowd->place, SILENCE_S, reached_lead,
                      &crowd->agents.at[crowd->called++]);
}

/* Its own node is retired, so that it only leads. */
static void appoint_lead(struct crowd *crowd)
{
    json_t *members = json_pack("[[ss]]", LEAD, LEAD);
    EACH (agent, &crowd->agents)
        json_array_append_new(members, json_pack("[ss]", agent->name, agent->name));
    child_send(crowd->lead, json_pack("{ss so so so si si s{si}}", "type", "lead", "request",
                                      shape_write(&request_shape, &crowd->request), "catalog",
                                      shape_write(&catalog_shape, &crowd->catalog), "members", members, "sweeps", 0,
                                      "checks_done", 0, "retired", LEAD, WORK_ALL));
}

static void lead_spoke(void *owner, const char *line)
{
    struct crowd *crowd = owner;
    struct frame frame;
    if (!frame_read(line, &frame))
        return;
    text_add(&crowd->pieces, "%s", frame.piece);
    if (!frame.last)
        return;
    AUTO_JSON *message = json_loads(crowd->pieces.data, 0, NULL);
    text_truncate(&crowd->pieces, 0);
    if (message_is(message, "here")) {
        crowd->place = json_incref(json_object_get(message, "place"));
        appoint_lead(crowd);
    } else if (message_is(message, "leading")) {
        for (int i = 0; i < CALLERS; i++)
            call_next(crowd);
    } else if (message_is(message, "fact")) {
        folder_journal(&crowd->folder, json_object_get(message, "record"), &crowd->err);
    } else if (message_is(message, "alive")) {
        child_write(crowd->lead, "\n", 1);
    } else if (!message_is(message, "started")) {
        child_close_input(crowd->lead);
    }
}

static void lead_printed(void *owner, const char *line)
{
    fprintf(stderr, "%s\n", line);
}

static void lead_ended(void *owner, const struct child_end *end)
{
    struct crowd *crowd = owner;
    crowd->lead = NULL;
    if (end->status || end->signal)
        error_set(&crowd->err, NULL, "the lead ended with %s", child_end_label(end).text);
}

static bool prepare(struct crowd *crowd, int64_t count, const char *folder)
{
    struct request *request = &crowd->request;
    struct error *err = &crowd->err;
    AUTO_JSON *fields = json_pack("{si ss ss s{s[sssss] s{s[s]} s{si si si si}}}", "format", FORMAT_VERSION, "command",
                                  "run", "launcher", "simulated", "plan", "checks", "hello", "doctor", "single-node",
                                  "links", "multi-node", "multi-node", "collectives", "all_reduce", "expect", "nodes",
                                  (int)count, "gpus", 8, "nics", 8, "nic_gbit", 400);
    shape_init(&request_shape, request);
    if (!catalog_load(&crowd->catalog, err) || !plan_load(&request->plan, NULL, NULL, &request->checks_named, err) ||
        !shape_read(&request_shape, request, fields, err) || !folder_open(&crowd->folder, folder, err))
        return false;
    for (int64_t i = 0; i < count; i++) {
        *PUSH(&request->nodes) = xformat("gpu%05d", (int)i);
        *PUSH(&crowd->agents) = (struct crowd_agent){.crowd = crowd, .number = i, .name = request->nodes.at[i]};
    }
    AUTO_JSON *plan = fact_create(FACT_PLAN, request_write_public(request));
    return folder_journal(&crowd->folder, plan, err);
}

static bool run(struct crowd *crowd, const char *program)
{
    static const struct child_events events = {.on_line = lead_spoke, .on_output = lead_printed, .on_end = lead_ended};
    AUTO(strings_free) string_list words = {0};
    AUTO_FREE char *silence = xformat("%g", crowd->terms.silence_s);
    words_add(&words, program, "agent", LEAD, silence, NULL);
    crowd->lead = child_start(&crowd->loop, &words, &(string_list){0}, UNTETHERED, &events, crowd, &crowd->err);
    if (!crowd->lead)
        return false;
    json_t *call = json_pack("{ss si ss sb}", "type", "call", "epoch", 0, "interface", "lo", "listen", true);
    conn_params_write(&crowd->terms, call);
    child_send(crowd->lead, call);
    while (crowd->lead)
        uv_run(&crowd->loop, UV_RUN_ONCE);
    return !*crowd->err.message;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    static struct crowd crowd;
    int64_t count;
    if (argc != 4 || !parse_int(argv[2], &count) || count < 2 || count > raise_file_limit() - 64 || sodium_init() < 0) {
        fputs("Usage: crowd SHAKEDOWN AGENTS FOLDER, with no more agents than files may be open\n", stderr);
        return 2;
    }
    /* This run's length grows with its agents, and a real one's does not. So each gets as many heartbeats at any size.
     */
    crowd.terms.silence_s = SILENCE_S * fmax((double)count / 1000, 1);
    signal(SIGPIPE, SIG_IGN);
    randombytes_buf(crowd.terms.secret, SECRET_BYTES);
    uv_loop_init(&crowd.loop);
    double started_s = clock_now_s();
    if (!prepare(&crowd, count, argv[3]) || !run(&crowd, argv[1])) {
        fprintf(stderr, "crowd: %s\n", crowd.err.message);
        return 1;
    }
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    printf("{\"wall_s\": %.2f, \"cpu_s\": %.2f, \"peak_bytes\": %ld}\n", clock_now_s() - started_s,
           seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime), usage.ru_maxrss * 1024);
    return 0;
}
