/* Every pair of GPUs within each node. A node that the judge would fault is measured again, and its best figures count.
 */
#include "checks/links/run.h"
#include "judge/judge.h"

enum { MOST_PASSES = 3 };
/* NVLink is that much faster than a NIC, and a node has many pairs. */
#define SHARE_OF_DURATION 0.2

/* One node's pass, over the figures of its earlier ones. */
struct pass {
    size_t count;
    struct gpu_link *links; /* count x count */
    json_t *stops;
    bool heard;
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

static void take_report(void *owner, size_t process, const json_t *report)
{
    struct pass *pass = owner;
    size_t from = (size_t)json_get_int(report, "from"), to = (size_t)json_get_int(report, "to");
    const json_t *gbs = json_object_get(report, "gbs"), *latency = json_object_get(report, "latency_us");
    pass->heard = true;
    if (from >= pass->count || to >= pass->count)
        return;
    struct gpu_link *link = &pass->links[from * pass->count + to];
    link->gbs = fmax(link->gbs, gbs ? json_number_value(gbs) : NAN);
    link->latency_us = fmin(link->latency_us, latency ? json_number_value(latency) : NAN);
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

/* Leaves in `members` those whose pass went through. */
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
        } else if (going && pass->heard) {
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
    AUTO(list_free) int_list due = {0};
    EACH (member, members)
        *PUSH(&due) = *member;
    for (int pass = 0; due.count && pass < MOST_PASSES; pass++) {
        if (!run_pass(lead, &due))
            return false;
        AUTO_JSON *unfit = judge_excluded_nodes(&lead->facts, &lead->catalog);
        size_t kept = 0;
        EACH (member, &due)
            if (json_object_get(unfit, lead->members.at[*member].node))
                due.at[kept++] = *member;
        due.count = kept;
    }
    return true;
}
