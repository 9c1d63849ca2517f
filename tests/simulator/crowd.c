/* Usage: crowd SHAKEDOWN AGENTS FOLDER
 * Plays the operator's command and that many agents to a real lead, over loopback. It leaves the journal in FOLDER,
 * and prints what the lead used. */
#include "crowd.h"

#include <sodium.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "agent/framing.h"
#include "base/child.h"
#include "base/clock.h"
#include "base/machine.h"
#include "base/shell.h"
#include "judge/exclusion.h"
#include "model/catalog.h"
#include "model/facts.h"
#include "report/run_folder.h"

#define LEAD_TAG "lead"

/* CONNECTING_AT_ONCE limits how many agents connect at the same time. */
enum { CONNECTING_AT_ONCE = 256, SILENCE_S = 30 };

struct crowd {
    uv_loop_t loop;
    struct conn_params params;
    struct request request;
    struct catalog catalog;
    struct folder folder;
    struct child *lead;
    struct text partial; /* of the lead's next message */
    struct listen_addrs lead_addrs;
    LIST(struct crowd_agent) agents;
    size_t started_agents;
    struct error err;
};

static void on_lead_message(void *owner, struct control_conn *conn, json_t *json)
{
    struct crowd_agent *agent = owner;
    AUTO_MESSAGE message;
    if (!message_decode(&message, json, &agent->crowd->err))
        return;
    if (message.type == MESSAGE_START_JOB) {
        struct crowd_job *job = PUSH(&agent->jobs);
        job->step = -1;
        message_keep(&job->start, &message);
    }
    EACH (job, &agent->jobs) {
        if (job->start->job != message.job)
            continue;
        job->step++;
        if (!crowd_work(agent, job, message.type == MESSAGE_VALUES ? message.payload : NULL)) {
            message_keep(&job->start, NULL);
            *job = agent->jobs.at[--agent->jobs.count];
        }
        return;
    }
}

static void on_lead_closed(void *agent, struct control_conn *conn, const char *why)
{
    ((struct crowd_agent *)agent)->conn = NULL;
}

static void connect_next(struct crowd *crowd);

static void on_lead_connected(void *owner, struct control_conn *conn, const char *why)
{
    static const struct conn_events events = {.on_message = on_lead_message, .on_closed = on_lead_closed};
    struct crowd_agent *agent = owner;
    if (!conn) {
        error_set(&agent->crowd->err, NULL, "%s cannot reach the lead: %s", agent->name, why);
        return;
    }
    agent->conn = conn;
    conn_hand_over(conn, &events, agent);
    conn_send_message(conn, MESSAGE(JOIN, .join = {.tag = agent->name, .host = agent->name}));
    connect_next(agent->crowd);
}

static void connect_next(struct crowd *crowd)
{
    if (crowd->started_agents < crowd->agents.count)
        connect_start(&crowd->loop, &crowd->params, &crowd->lead_addrs, SILENCE_S, on_lead_connected,
                      &crowd->agents.at[crowd->started_agents++]);
}

/* The lead's own node is excluded from the tests, so that it only leads. */
static void start_lead(struct crowd *crowd)
{
    AUTO_JSON *request = shape_write(&request_shape, &crowd->request),
              *catalog = shape_write(&catalog_shape, &crowd->catalog);
    struct lead_message lead = {.catalog = catalog};
    *PUSH(&lead.members) = (struct member_name){LEAD_TAG, LEAD_TAG, WORK_ALL};
    EACH (agent, &crowd->agents)
        *PUSH(&lead.members) = (struct member_name){agent->name, agent->name, 0};
    child_send(crowd->lead, message_encode(MESSAGE(LEAD, .payload = request, .lead = lead)));
    list_free(&lead.members);
}

static void on_lead_stdout(void *owner, const char *line)
{
    struct crowd *crowd = owner;
    struct frame frame;
    if (!frame_read(line, &frame))
        return;
    text_add(&crowd->partial, "%s", frame.text);
    if (!frame.last)
        return;
    AUTO_JSON *json = json_loads(crowd->partial.data, 0, NULL);
    text_truncate(&crowd->partial, 0);
    AUTO_MESSAGE message;
    if (!message_decode(&message, json, &crowd->err)) {
        child_close_input(crowd->lead);
        return;
    }
    if (message.type == MESSAGE_POLL_REPLY) {
        shape_copy(&listen_addrs_shape, &crowd->lead_addrs, &message.poll_reply.addrs);
        start_lead(crowd);
    } else if (message.type == MESSAGE_LEADING) {
        for (int i = 0; i < CONNECTING_AT_ONCE; i++)
            connect_next(crowd);
    } else if (message.type == MESSAGE_FACT) {
        folder_journal(&crowd->folder, message.payload, &crowd->err);
    } else if (message.type == MESSAGE_ALIVE) {
        child_send(crowd->lead, message_encode(MESSAGE(ALIVE)));
    } else if (message.type != MESSAGE_STARTED) {
        child_close_input(crowd->lead);
    }
}

static void on_lead_stderr(void *owner, const char *line)
{
    fprintf(stderr, "%s\n", line);
}

static void on_lead_end(void *owner, const struct child_end *end)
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
    static const struct child_events events = {
        .on_line = on_lead_stdout, .on_output = on_lead_stderr, .on_end = on_lead_end};
    AUTO(strings_free) string_list words = {0};
    AUTO_FREE char *silence = xformat("%g", crowd->params.silence_s);
    words_add(&words, program, "agent", LEAD_TAG, silence, NULL);
    crowd->lead = child_start(&crowd->loop, &words, &(string_list){0}, OUTLIVES_PARENT, &events, crowd, &crowd->err);
    if (!crowd->lead)
        return false;
    struct secret_text secret = conn_params_secret(&crowd->params);
    child_send(crowd->lead, message_encode(MESSAGE(POLL, .poll = {.secret = secret.hex,
                                                                  .silence_s = crowd->params.silence_s,
                                                                  .interface = "lo",
                                                                  .listen = true})));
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
    /* Unlike a real run, this one takes longer with more agents. Scale the timeout, so that each agent gets the same
     * number of heartbeats at any size. */
    crowd.params.silence_s = SILENCE_S * fmax((double)count / 1000, 1);
    signal(SIGPIPE, SIG_IGN);
    randombytes_buf(crowd.params.secret, SECRET_BYTES);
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
