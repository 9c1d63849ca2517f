/* Which switch each NIC, or each whole node, is plugged into. */
#pragma once

#include "model/inventory.h"

struct map;

struct switch_port {
    char *node, *nic; /* `nic` is NULL if only the node's switch is known */
    char *guid;
    char *leaf, *port;
};

typedef LIST(struct switch_port) switch_port_list;

extern const struct shape switch_port_shape;

/* Builds the index that topology_find needs. The caller frees it. */
struct map topology_index(const switch_port_list *ports);
/* Looks a NIC up by its GUID, then by its node's name and its own, then by its node's name alone. `names` holds two
 * names of the node. Either may be NULL or have a domain. Returns NULL if nothing matches. */
const struct switch_port *topology_find(const switch_port_list *ports, const struct map *index,
                                        const char *const names[2], const struct nic *nic);
void switch_ports_free(switch_port_list *ports);
