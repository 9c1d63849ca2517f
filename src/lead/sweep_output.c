#include "lead/sweep_log.h"

#include <string.h>

#include "parse/logs/diagnosis.h"

/* The first cause comes early, and thousands of ranks then repeat its echoes. */
enum { MOST_WARNINGS = 4096 };

void sweep_log_line(struct job *job, const char *node, const char *line)
{
    if (job->sweep != UNKNOWN && job->warnings.count < MOST_WARNINGS &&
        (strstr(line, "NCCL WARN") || strstr(line, "Test CUDA failure"))) {
        strings_add(&job->warnings, line);
        strings_add(&job->warned_nodes, node);
    }
}

void sweep_log_route(struct job *job, const char *node, const json_t *fields)
{
    struct route route;
    struct error ignored;
    shape_init(&route_shape, &route);
    if (job->sweep != UNKNOWN && shape_read(&route_shape, &route, fields, &ignored))
        route_merge(node_routes_get(&job->routes, node), &route);
    shape_clear(&route_shape, &route);
}

static bool has_cause(const struct sweep *sweep, const char *cause)
{
    EACH (stop, &sweep->stops)
        if (streq(stop->cause, cause))
            return true;
    return false;
}

static void record_causes(struct lead *lead, const struct job *job)
{
    const struct sweep *sweep = &lead->facts.sweeps.at[job->sweep];
    AUTO(diagnosis_free) struct diagnosis diagnosis;
    AUTO(incidents_free) incident_list causes = {0};
    diagnosis_init(&diagnosis, &lead->catalog);
    /* The user's nccl-tests print for all nodes through one, and their lines name the host. */
    for (size_t i = 0; i < job->warnings.count; i++)
        diagnosis_read(&diagnosis, &(struct log_line){.text = job->warnings.at[i],
                                                      .host = sweep->external ? NULL : job->warned_nodes.at[i]});
    diagnosis_conclude(&diagnosis, (struct conclusion){.live = true}, &causes);
    /* A rank that died or fell silent explains the errors of those that were connected to it. */
    bool is_explained = sweep_has_stop(sweep, STOP_CRASHED) || sweep_has_stop(sweep, STOP_LOST);
    EACH (cause, &causes) {
        char *node = sweep->node_count == 1                  ? sweep->nodes.at[0]
                     : facts_node(&lead->facts, cause->node) ? cause->node
                                                             : NULL;
        struct worker_stop stop = {STOP_FAILED,  UNKNOWN,      node, node ? cause->device : NULL,
                                   cause->cause, cause->detail};
        if (cause->status >= STATUS_INCOMPLETE && !has_cause(sweep, cause->cause) && (cause->node || !is_explained))
            lead_record(lead, fact_of_sweep(FACT_STOP, job->sweep, shape_write(&stop_shape, &stop)));
    }
}

void sweep_log_conclude(struct lead *lead, struct job *job)
{
    AUTO(routes_free) route_list routes = {0};
    node_routes_close(&job->routes, &routes);
    if (routes.count)
        lead_record(lead, fact_of_sweep(FACT_SWEEP, job->sweep, json_pack("{so}", "routes", routes_write(&routes))));
    if (job->warnings.count && !lead->facts.sweeps.at[job->sweep].complete && !lead->stopping)
        record_causes(lead, job);
    strings_free(&job->warnings);
    strings_free(&job->warned_nodes);
}
