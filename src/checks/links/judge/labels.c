#include "checks/links/judge/labels.h"

#include <stdio.h>

#include "base/hostlist.h"

enum { MAX_NAMES = 8 };

struct long_label rail_label(const struct link_analysis *analysis, const struct rail_state *rail)
{
    struct long_label label;
    snprintf(label.text, sizeof label.text, "rail %td (%s)", rail - analysis->rails.at,
             analysis->links->ports.at[analysis->sorted_ports[rail->first]].nic);
    return label;
}

void add_port_names(struct text *text, const struct link_analysis *analysis, const int_list *ports)
{
    for (size_t i = 0; i < MIN(ports->count, MAX_NAMES); i++) {
        const struct port *port = &analysis->links->ports.at[ports->at[i]];
        text_add(text, "%s%s %s", !i ? "" : i + 1 == ports->count ? " and " : ", ", port->node, port->nic);
    }
    if (ports->count > MAX_NAMES)
        text_add(text, " and %zu more", ports->count - MAX_NAMES);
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

void add_location(struct text *text, const struct judge *judge, const struct port *port, const char *nic)
{
    const struct inventory *node = facts_node(judge->facts, port->node);
    const struct nic *found = node ? inventory_nic(node, nic) : NULL;
    AUTO_TEXT where = {0};
    if (found && found->guid)
        text_add_item(&where, ", ", "%s %s", found->kind == NIC_IP ? "MAC" : "GUID", found->guid);
    if (found && found->pci)
        text_add_item(&where, ", ", "PCI %s", found->pci);
    if (port->leaf)
        text_add_item(&where, ", ", "switch %s", port->leaf);
    if (port->leaf && port->switch_port)
        text_add(&where, " port %s", port->switch_port);
    if (found && found->cable)
        text_add_item(&where, ", ", "cable %s", found->cable);
    if (where.length)
        text_add(text, ". To find the NIC: %s", where.data);
}
