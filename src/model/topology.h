/* Which switch each NIC, or each whole node, is plugged into. */
#pragma once

#include "model/inventory.h"

struct switch_port {
    char *node, *nic; /* no NIC where only the node's place is known */
    char *guid;
    char *leaf, *port;
};

typedef LIST(struct switch_port) switch_port_list;

extern const struct shape switch_port_shape;

/* For topology_find. */
json_t *topology_index(const switch_port_list *plugs);
/* By the NIC's GUID, else by its name and its node's, else by its node's. `names` are two that the node goes by, either
 * of which may be NULL or have a domain. NULL if there is none. */
const struct switch_port *topology_find(const switch_port_list *plugs, const json_t *index, const char *const names[2],
                                        const struct nic *nic);
void switch_ports_free(switch_port_list *plugs);
