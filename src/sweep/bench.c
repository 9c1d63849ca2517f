/* Starts the one sweep of `shakedown bench`. */
#include "base/map.h"
#include "model/sweep_support.h"
#include "sweep/job.h"

static int64_t first_gpu(const struct lead *lead, const struct member *member, int64_t local)
{
    const struct sweep_options *options = &lead->facts.request.bench;
    const struct inventory *node = facts_node(&lead->facts, member->node);
    int64_t each = options->threads * options->gpus;
    if (options->first_device >= 0)
        return options->first_device;
    /* Slurm may show each task only its own GPUs. */
    return lead->members_are_ranks && node->gpus_limited_by && (int64_t)node->gpus.count == each ? 0 : local * each;
}

bool bench_run(struct lead *lead)
{
    const struct request *request = &lead->facts.request;
    AUTO_SET nodes = {0};
    for (size_t member = 0; member < lead->members.count; member++) {
        const struct inventory *node = lead_usable_node(lead, member);
        if (!node)
            return true; /* its inventory, or an incident, says why */
        if (!node_supports(node, lead->backend, &request->bench, &lead->refusal))
            return false;
        set_add(&nodes, node->name);
    }
    /* Do not run if a node is missing, because the reader would assume that the table covers all the nodes. */
    if (nodes.count < request->nodes.count || lead->facts.sweeps.count)
        return true;
    if (!ranks_support((int64_t)lead->members.count * MAX(request->plan.ranks, 1), (enum collective)request->collective,
                       &request->bench, &lead->refusal))
        return false;
    struct sweep_spec spec = {.collective = (enum collective)request->collective,
                              .options = request->bench,
                              .locates = UNKNOWN,
                              .transport = UNKNOWN};
    EACH (member, &lead->members) {
        AUTO(list_free) nic_list nics = {0};
        size_t index = (size_t)(member - lead->members.at);
        if (lead->backend == BACKEND_HOST && request->nodes.count > 1)
            member_nics(lead, index, &nics);
        for (int64_t local = member->local; local < member->local + MAX(request->plan.ranks, 1); local++) {
            /* Rails need not reach each other, so ranks are spread only over NICs that the operator named. */
            size_t nic = request->plan.nics.count && nics.count ? (size_t)local % nics.count : 0;
            *PUSH(&spec.processes) = (struct process){.member = index,
                                                      .first_gpu = first_gpu(lead, member, local),
                                                      .nic = nics.count ? nics.at[nic]->name : NULL};
        }
    }
    sweep_job_add(lead, &spec);
    return jobs_run(lead);
}
