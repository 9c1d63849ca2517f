/* The ports that the links check tests: each NIC on its rail, with its GPU and its switch. */
#include <stdlib.h>

#include "base/text.h"
#include "checks/links/run.h"
#include "model/rails.h"
#include "sweep/job.h"

enum { PORTS_PER_RECORD = 256 };

typedef LIST(struct port) port_list;

static void add_port(const struct lead *lead, const struct member *member, const nic_list *nics, size_t rail,
                     const json_t *plugs, port_list *ports)
{
    const struct inventory *node = facts_node(&lead->facts, member->node);
    const struct nic *nic = nics->at[rail];
    const char *gpu = lead->backend == BACKEND_NCCL && node->gpus.count
                          ? node->gpus.at[rails_nearest_gpu(node, nics, rail)].name
                          : NULL;
    /* EFA's plugin gives a GPU all the NICs that are nearest to it, so they are one port. Where two GPUs share a PCIe
     * switch, it would give either of them the NICs of both, so each NIC is a port and the others are hidden. */
    bool grouped = gpu && nic->kind == NIC_EFA && !rails_nic_is_shared(node, nic);
    for (size_t i = ports->count; grouped && i && streq(ports->at[i - 1].node, node->name); i--) {
        struct port *port = &ports->at[i - 1];
        if (!streq(port->gpu, gpu))
            continue;
        if (!port->group.count)
            strings_add(&port->group, port->nic);
        strings_add(&port->group, nic->name);
        AUTO_FREE char *name = xformat("%s%c%s", port->nic, GROUP_JOINER, nic->name);
        replace_string(&port->nic, name);
        return;
    }
    const struct switch_port *plug = topology_find(
        &lead->facts.request.plugs, plugs, (const char *[]){member->node, json_get_text(member->join, "host")}, nic);
    struct port *port = PUSH(ports);
    shape_init(&port_shape, port);
    port->node = xstrdup(node->name);
    port->nic = xstrdup(nic->name);
    port->rail = (int64_t)rail;
    port->gpu = xstrdup(gpu);
    port->kind = nic->kind;
    port->gbit = nic->gbit;
    port->bond_members = nic->bond_members > 1 ? nic->bond_members : UNKNOWN;
    port->mtu = nic->mtu;
    port->leaf = plug ? xstrdup(plug->leaf) : NULL;
    port->switch_port = plug ? xstrdup(plug->port) : NULL;
}

static bool is_named(const struct port *port, const json_t *parts)
{
    for (size_t i = 0; i < MAX(port->group.count, 1); i++) {
        AUTO_FREE char *name = xformat("%s/%s", port->node, port->group.count ? port->group.at[i] : port->nic);
        if (json_object_get(parts, name))
            return true;
    }
    return false;
}

/* Those of the plan's parts; all, if it has none or one of them is not here under its name. */
static void choose_rails(const struct plan *plan, const port_list *ports, bool *wanted, size_t rails)
{
    AUTO_JSON *parts = json_object();
    size_t found = 0;
    EACH (part, &plan->links.parts)
        json_object_set_new(parts, *part, json_true());
    EACH (port, ports) {
        bool named = is_named(port, parts);
        wanted[port->rail] |= named;
        found += named ? MAX(port->group.count, 1) : 0;
    }
    for (size_t rail = 0; rail < rails; rail++)
        wanted[rail] |= !found || found < json_object_size(parts);
}

void link_record_ports(struct lead *lead, const int_list *members)
{
    AUTO_FREE nic_list *nics = xcalloc(members->count, sizeof *nics);
    AUTO_JSON *plugs = topology_index(&lead->facts.request.plugs), *batch = json_array();
    AUTO(list_free) port_list ports = {0};
    for (size_t i = 0; i < members->count; i++)
        member_nics(lead, (size_t)members->at[i], &nics[i]);
    rails_match(nics, members->count);
    size_t rails = nics->count;
    for (size_t i = 0; i < members->count; i++) {
        for (size_t rail = 0; rail < rails; rail++)
            if (nics[i].at[rail])
                add_port(lead, &lead->members.at[members->at[i]], &nics[i], rail, plugs, &ports);
        list_free(&nics[i]);
    }
    AUTO_FREE bool *wanted = xcalloc(rails, sizeof *wanted);
    choose_rails(&lead->facts.request.plan, &ports, wanted, rails);
    EACH (port, &ports) {
        if (wanted[port->rail])
            json_array_append_new(batch, shape_write(&port_shape, port));
        shape_clear(&port_shape, port);
        if (json_array_size(batch) < PORTS_PER_RECORD && port + 1 < ports.at + ports.count)
            continue;
        lead_record(lead,
                    fact_create(FACT_PORTS, json_pack("{sI so}", "first", (json_int_t)lead->facts.links.ports.count,
                                                      "ports", json_copy(batch))));
        json_array_clear(batch);
    }
}
