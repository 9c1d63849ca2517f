#include "checks/hello/check.h"
#include "lead/jobs.h"

/* Enough to tell a node that can't be reached from one that can't reach, at a cost that is the same for any cluster. */
enum { PEERS = 3 };

/* The next few in the list, so that each node is called by as many as it calls. */
static json_t *peers_of(const struct lead *lead, const int_list *present, size_t position)
{
    json_t *peers = json_array();
    for (size_t step = 1; step <= PEERS && step < present->count; step++) {
        const struct member *peer = &lead->members.at[present->at[(position + step) % present->count]];
        json_array_append_new(peers,
                              json_pack("{ss sO? sO?}", "node", peer->node, "host", json_object_get(peer->join, "host"),
                                        "place", json_object_get(peer->join, "place")));
    }
    return peers;
}

/* First, since the probe needs its variables to find NCCL. */
static bool resolve_profile(struct lead *lead, const int_list *present)
{
    const struct request *request = &lead->facts.request;
    const struct platform *platform = &request->platform;
    if (lead->agent->guarded ||
        !(platform->env.count || platform->scripts.count || platform->libraries.count || platform->net_plugin.name))
        return true;
    AUTO_JSON *profile = platform_write_for_nodes(platform);
    json_object_set_new(profile, "within_s", json_real(request->plan.hang_timeout_s));
    EACH (member, present) {
        struct job *job = jobs_add(lead, json_pack("{sO}", "profile", profile), "reading the platform's variables",
                                   2 * request->plan.hang_timeout_s);
        PUSH(&job->processes)->member = (size_t)*member;
    }
    return jobs_run(lead);
}

bool hello_run(struct lead *lead)
{
    const struct request *request = &lead->facts.request;
    const struct plan *plan = &request->plan;
    bool reaches = request->command == COMMAND_RUN && !facts_check_end(&lead->facts, check_id(&hello_check));
    AUTO(list_free) int_list present = {0};
    EACH (member, &lead->members)
        if (member->presence == MEMBER_PRESENT && !member->local && !member->retired)
            *PUSH(&present) = member - lead->members.at;
    if (!resolve_profile(lead, &present))
        return false;
    for (size_t i = 0; i < present.count; i++) {
        if (lead->members.at[present.at[i]].presence == MEMBER_OUT)
            continue;
        /* A run that was asked to leave the GPUs alone must not hang on their driver. */
        json_t *probe =
            json_pack("{sb sb ss? so}", "gpus", plan->backend != BACKEND_HOST, "fabric", request->dry_run, "interface",
                      plan->control_interface, "peers", reaches ? peers_of(lead, &present, i) : json_array());
        conn_params_write(&lead->agent->terms, probe);
        json_object_set_new(probe, "within_s", json_real(plan->hang_timeout_s));
        struct job *job = jobs_add(lead, json_pack("{so}", "probe", probe), "looking at the node",
                                   plan->hang_timeout_s + plan->node_timeout_s);
        PUSH(&job->processes)->member = (size_t)present.at[i];
    }
    bool going = jobs_run(lead);
    lead->backend = facts_backend(&lead->facts);
    return going;
}
