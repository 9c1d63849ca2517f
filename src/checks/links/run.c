/* Every pair of GPUs within each node, and then every NIC, in the rounds that the planner asks for. */
#include "checks/links/run.h"
#include "checks/links/check.h"

static bool test_network(struct lead *lead, const int_list *healthy)
{
    AUTO_JSON *members = json_object();
    AUTO_JSON *troubled = json_object();
    AUTO(list_free) int_list nodes = {0};
    EACH (incident, &lead->facts.incidents)
        if (incident->of_worker && incident->check == check_id(&links_check) && incident->node)
            json_object_set_new(troubled, incident->node, json_true());
    EACH (member, healthy) {
        const char *node = lead->members.at[*member].node;
        if (lead_usable_node(lead, (size_t)*member) && !json_object_get(members, node) &&
            !json_object_get(troubled, node)) {
            json_object_set_new(members, node, json_integer(*member));
            *PUSH(&nodes) = *member;
        }
    }
    if (nodes.count < 2) {
        if (lead->facts.request.nodes.count > 1)
            lead_record(lead, fact_incident(check_id(&links_check), "link-unmeasured", NULL,
                                            "fewer than two nodes were healthy, so no NIC was tested"));
        return true;
    }
    link_record_ports(lead, &nodes);
    for (;;) {
        AUTO(list_free) pairing_list round = {0};
        EACH (port, &lead->facts.links.ports)
            port->absent |= !lead_usable_node(lead, (size_t)json_get_int(members, port->node));
        rounds_plan(&lead->facts, &lead->catalog, &round);
        if (!round.count)
            return true;
        if (!link_run_round(lead, members, &round))
            return false;
    }
}

bool links_run(struct lead *lead)
{
    AUTO(list_free) int_list for_gpus = {0}, for_nics = {0};
    const struct inventory *first = lead->members.count ? lead_usable_node(lead, 0) : NULL;
    if (lead->facts.request.nodes.count == 1 && first && lead_gpu_count(lead, first) < 2) {
        lead->skipped = "it needs two nodes or two GPUs";
        return true;
    }
    lead_members_fit_for(lead, WORK_BRIEF, &for_gpus);
    lead_members_fit_for(lead, WORK_LINKS, &for_nics);
    return link_test_gpus(lead, &for_gpus) && test_network(lead, &for_nics);
}
