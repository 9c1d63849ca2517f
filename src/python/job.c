#include "python/job.h"

#include <inttypes.h>
#include <string.h>

#include "parse/logs/diagnosis.h"
#include "python/worker.h"

/* The first cause comes early, and thousands of ranks then repeat its echoes. */
enum { MOST_LINES = 4096 };

struct job *python_job_add(struct lead *lead, json_t *task, json_t *reports)
{
    const struct plan *plan = &lead->facts.request.plan;
    json_object_update_new(task, json_pack("{so sf sb sb}", "program", json_text(plan->python), "hang_timeout_s",
                                           plan->hang_timeout_s, "gpus", lead->backend == BACKEND_NCCL, "use_busy_gpus",
                                           plan->use_busy_gpus));
    struct job *job =
        jobs_add(lead, json_pack("{so}", "python", task), "looking at its GPUs", plan->hang_timeout_s + PYTHON_START_S);
    job->reports = reports;
    job->lines_wanted = MOST_LINES;
    return job;
}

static const char *cause_of(struct signs *signs, const char *error)
{
    const struct regex *match;
    const struct log_rule *sign = signs_find(signs, error, &match);
    if (sign && sign->role == ROLE_CAUSE)
        return sign->cause;
    /* An error of Gloo's shows on the healthy end of a connection as well. */
    return (sign && sign->role <= ROLE_ECHO) || strstr(error, "gloo/") ? "peer-lost" : NULL;
}

const char *python_error_cause(const struct lead *lead, const char *error)
{
    AUTO_SIGNS signs = signs_of(&lead->catalog);
    const char *cause = cause_of(&signs, error);
    return streq(cause, "peer-lost") ? NULL : cause;
}

/* What a process has reported so far, with its later values over its earlier ones. */
static json_t *said_by(json_t *processes, const json_t *report)
{
    AUTO_FREE char *key = xformat("%" PRId64, json_get_int(report, "process"));
    return json_member(processes, key);
}

static void add_stop(struct signs *signs, const json_t *said, const json_t *fields, stop_list *stops)
{
    struct worker_stop *stop = PUSH(stops);
    struct error ignored; /* the lead wrote it */
    shape_init(&stop_shape, stop);
    shape_read(&stop_shape, stop, fields, &ignored);
    if (!stop->detail)
        stop->detail = xstrdup("stopped");
    const char *if_it_dies = json_get_text(said, "cause_if_it_dies"), *exception = json_get_text(said, "exception");
    bool died_of_it = (stop->kind == STOP_CRASHED || stop->kind == STOP_SILENT) && if_it_dies && *if_it_dies;
    stop->kind = died_of_it || stop->kind == UNKNOWN ? STOP_FAILED : stop->kind;
    if (stop->cause || stop->kind != STOP_FAILED)
        return;
    stop->cause = xstrdup(died_of_it                       ? if_it_dies
                          : json_get_bool(said, "refused") ? "peer-lost"
                          : exception                      ? cause_of(signs, exception)
                                                           : NULL);
}

/* A rank that died refuses connections too. Where none did, a firewall refused them. */
static void add_firewall(const struct worker_stop *refused, stop_list *stops)
{
    EACH (stop, stops)
        if (stop->kind == STOP_CRASHED || (stop->kind == STOP_FAILED && !streq(stop->cause, "peer-lost")))
            return;
    char *detail = xformat("as seen from %s, a rank %s", refused->node, refused->detail);
    *PUSH(stops) = (struct worker_stop){
        .kind = STOP_FAILED, .process = UNKNOWN, .cause = xstrdup("port-blocked"), .detail = detail};
}

static bool has_cause(const stop_list *stops, const char *cause)
{
    EACH (stop, stops)
        if (streq(stop->cause, cause))
            return true;
    return false;
}

void python_job_stops(const struct lead *lead, const json_t *reports, stop_list *stops)
{
    AUTO(diagnosis_free) struct diagnosis diagnosis;
    AUTO(incidents_free) incident_list causes = {0};
    AUTO_JSON *processes = json_object();
    int64_t refused = UNKNOWN; /* the index of the first such stop */
    size_t index;
    const json_t *report;
    diagnosis_init(&diagnosis, &lead->catalog);
    json_array_foreach (reports, index, report) {
        json_t *said = said_by(processes, report);
        json_object_update(said, (json_t *)report);
        if (!json_object_get(report, "stop"))
            continue;
        refused = refused == UNKNOWN && json_get_bool(said, "refused") ? (int64_t)stops->count : refused;
        add_stop(&diagnosis.signs, said, json_object_get(report, "stop"), stops);
    }
    if (!stops->count)
        return;
    json_array_foreach (reports, index, report)
        if (json_get_text(report, "line"))
            diagnosis_read(&diagnosis, &(struct log_line){.text = json_get_text(report, "line"),
                                                          .host = json_get_text(report, "node")});
    diagnosis_conclude(&diagnosis, (struct conclusion){.live = true}, &causes);
    EACH (cause, &causes)
        if (cause->status >= STATUS_INCOMPLETE && !has_cause(stops, cause->cause))
            *PUSH(stops) = (struct worker_stop){.kind = STOP_FAILED,
                                                .process = UNKNOWN,
                                                .node = xstrdup(cause->node),
                                                .device = cause->node ? xstrdup(cause->device) : NULL,
                                                .cause = xstrdup(cause->cause),
                                                .detail = xstrdup(cause->detail)};
    if (refused != UNKNOWN)
        add_firewall(&stops->at[refused], stops);
}

void stops_free(stop_list *stops)
{
    EACH (stop, stops)
        shape_clear(&stop_shape, stop);
    list_free(stops);
}
