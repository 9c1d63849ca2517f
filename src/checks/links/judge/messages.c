#include <inttypes.h>

#include "base/hostlist.h"
#include "checks/links/judge/links.h"

enum { MOST_NAMES = 8 };

void symptoms_add(struct symptoms *symptoms, const struct reading *reading)
{
    if (reading->outcome == OUTCOME_DEAD)
        symptoms->dead++;
    else if (reading->outcome == OUTCOME_STALLED)
        symptoms->stalled++;
    else if (reading->lost > 0)
        symptoms->lossy++;
    else
        symptoms->slow++;
    symptoms->detail = reading->detail ? reading->detail : symptoms->detail;
}

const char *symptoms_cause(const struct symptoms *symptoms)
{
    int all = symptoms->slow + symptoms->lossy + symptoms->dead + symptoms->stalled;
    /* A link that carries something at times, and nothing at others, loses packets. */
    return symptoms->dead == all                               ? "link-down"
           : symptoms->stalled == all                          ? "mtu-mismatch"
           : 2 * (symptoms->slow - symptoms->resending) >= all ? "link-slow"
                                                               : "link-errors";
}

bool is_fast_from_host(double from_host, double from_gpu)
{
    return from_host >= fmax(SLOW_SHARE, (1 + from_gpu) / 2);
}

void add_rail_name(struct text *text, const struct link_analysis *analysis, const struct rail_view *rail)
{
    text_add(text, "rail %td (%s)", rail - analysis->rails.at,
             analysis->links->ports.at[analysis->order[rail->first]].nic);
}

void add_port_names(struct text *text, const struct link_analysis *analysis, const int_list *ports)
{
    for (size_t i = 0; i < MIN(ports->count, MOST_NAMES); i++) {
        const struct port *port = &analysis->links->ports.at[ports->at[i]];
        text_add(text, "%s%s %s", !i ? "" : i + 1 == ports->count ? " and " : ", ", port->node, port->nic);
    }
    if (ports->count > MOST_NAMES)
        text_add(text, " and %zu more", ports->count - MOST_NAMES);
}

void add_node_list(struct text *text, const struct link_analysis *analysis, const int_list *ports)
{
    AUTO(strings_free) string_list nodes = {0};
    EACH (port, ports)
        strings_add(&nodes, analysis->links->ports.at[*port].node);
    strings_sort(&nodes);
    AUTO_FREE char *hosts = hostlist_compress(&nodes);
    text_add(text, "%s", hosts);
}

void add_whereabouts(struct text *text, const struct judge *judge, const struct port *port, const char *nic)
{
    const struct inventory *node = facts_node(judge->facts, port->node);
    const struct nic *found = node ? inventory_nic(node, nic) : NULL;
    AUTO_TEXT where = {0};
    if (found && found->guid)
        text_add_item(&where, ", ", "%s %s", found->kind == NIC_IP ? "MAC" : "GUID", found->guid);
    if (found && found->pci)
        text_add_item(&where, ", ", "PCI %s", found->pci);
    if (port->leaf)
        text_add_item(&where, ", ", "%s %s", port->switch_port ? "switch" : "under", port->leaf);
    if (port->leaf && port->switch_port)
        text_add(&where, " port %s", port->switch_port);
    if (found && found->cable)
        text_add_item(&where, ", ", "cable %s", found->cable);
    if (where.length)
        text_add(text, ". Find it by: %s", where.data);
}

struct port *worsen_port(struct judge *judge, size_t index, enum status status)
{
    struct port *port = &judge->result->fabric.ports.at[index];
    port->status = MAX(port->status, (int)status);
    return port;
}
