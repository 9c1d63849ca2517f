/* Measures every pair of GPUs within each node. A node that would get a finding is measured again, and its best figures
 * count. */
#include "checks/links/run.h"
#include "judge/judge.h"

enum { MAX_PASSES = 3 };
/* Each pair runs for this share of links.duration, because NVLink is much faster than a NIC and a node has many
 * pairs. */
#define SHARE_OF_DURATION 0.2

/* One pass over the GPU pairs of a node. It starts with the figures of the earlier passes. */
struct pass {
    size_t count;
    struct gpu_link *links; /* count x count */
    json_t *stops;
    bool reported;
};

static void open_pass(struct pass *pass, const struct inventory *node)
{
    size_t count = node->gpus.count;
    *pass = (struct pass){count, xcalloc(count * count, sizeof *pass->links), json_array(), false};
    for (size_t i = 0; i < count * count; i++)
        pass->links[i] = (struct gpu_link){(int64_t)(i / count), (int64_t)(i % count), NAN, NAN};
    EACH (link, &node->gpu_links)
        pass->links[(size_t)link->from * count + (size_t)link->to] = *link;
}

static void take_report(void *owner, size_t process, const json_t *record)
{
    struct pass *pass = owner;
    AUTO_LINK_REPORT report = link_report_read(record);
    size_t from = (size_t)report.from, to = (size_t)report.to;
    pass->reported = true;
    if (from >= pass->count || to >= pass->count)
        return;
    struct gpu_link *link = &pass->links[from * pass->count + to];
    link->gbs = fmax(link->gbs, report.gbs);
    link->latency_us = fmin(link->latency_us, report.latency_us);
}

static void record_pass(struct lead *lead, const char *node, const struct pass *pass)
{
    json_t *measured = json_array(), *record = fact_of_node(node);
    for (size_t i = 0; i < pass->count * pass->count; i++)
        if (!isnan(pass->links[i].gbs))
            json_array_append_new(measured, shape_write(&gpu_link_shape, &pass->links[i]));
    json_object_set_new(record, "gpu_links", measured);
    lead_record(lead, record);
}

/* Afterwards, `members` has only those whose pass completed. */
static bool run_pass(struct lead *lead, int_list *members)
{
    AUTO_FREE struct pass *passes = xcalloc(members->count + 1, sizeof *passes);
    EACH (member, members) {
        struct pass *pass = &passes[member - members->at];
        const struct inventory *node = lead_usable_node(lead, (size_t)*member);
        struct link_task task = {.backend = BACKEND_NCCL,
                                 .duration_s = SHARE_OF_DURATION * lead->facts.request.plan.links.duration_s};
        size_t gpus = node ? lead_gpu_count(lead, node) : 0;
        if (gpus < 2)
            continue;
        open_pass(pass, node);
        struct job *job = link_job_add(lead, &task, pass->stops);
        job->on_report = take_report;
        job->owner = pass;
        for (size_t gpu = 0; gpu < gpus; gpu++)
            *PUSH(&job->processes) = (struct process){.member = (size_t)*member, .first_gpu = (int64_t)gpu};
    }
    bool going = jobs_run(lead);
    size_t kept = 0;
    EACH (member, members) {
        struct pass *pass = &passes[member - members->at];
        const json_t *stop = reports_first_stop(pass->stops);
        if (going && stop) {
            lead_record_stop(lead, stop);
        } else if (going && pass->reported) {
            record_pass(lead, lead->members.at[*member].node, pass);
            members->at[kept++] = *member;
        }
        free(pass->links);
        json_decref(pass->stops);
    }
    members->count = kept;
    return going;
}

bool link_test_gpus(struct lead *lead, const int_list *members)
{
    AUTO(list_free) int_list pending = {0};
    EACH (member, members)
        *PUSH(&pending) = *member;
    for (int pass = 0; pending.count && pass < MAX_PASSES; pass++) {
        if (!run_pass(lead, &pending))
            return false;
        AUTO_MAP exclusions = {0};
        judge_excluded_nodes(&lead->facts, &lead->catalog, &exclusions);
        size_t kept = 0;
        EACH (member, &pending)
            if (map_has(&exclusions, lead->members.at[*member].node))
                pending.at[kept++] = *member;
        pending.count = kept;
    }
    return true;
}
