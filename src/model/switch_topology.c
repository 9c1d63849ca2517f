#include "model/switch_topology.h"

#include <ctype.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"

#define SWITCH_PORT(member) FIELD(struct switch_port, member, TEXT)
const struct shape switch_port_shape = {.size = sizeof(struct switch_port),
                                        .quiet = true,
                                        .fields = SHAPE_FIELDS(SWITCH_PORT(node), SWITCH_PORT(nic), SWITCH_PORT(guid),
                                                               SWITCH_PORT(leaf), SWITCH_PORT(port))};

/* "NODE/NIC" in lower case. A host name loses its domain, and an IP address stays whole. */
static char *key_of(const char *node, const char *nic)
{
    bool is_address = node[strspn(node, "0123456789.")] == '\0';
    char *key = xformat("%.*s/%s", (int)(is_address ? strlen(node) : strcspn(node, ".")), node, nic ? nic : "");
    for (char *letter = key; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return key;
}

struct map topology_index(const switch_port_list *ports)
{
    struct map index = {0};
    EACH (port, ports) {
        AUTO_FREE char *key = port->node ? key_of(port->node, port->nic) : NULL;
        /* A name that appears twice matches neither entry. */
        map_put(&index, key, map_has(&index, key) ? UNKNOWN : port - ports->at);
        map_put(&index, port->guid, port - ports->at);
    }
    return index;
}

const struct switch_port *topology_find(const switch_port_list *ports, const struct map *index,
                                        const char *const names[2], const struct nic *nic)
{
    int64_t found = map_get(index, nic->guid, UNKNOWN);
    for (int i = 0; found < 0 && i < 4; i++) {
        AUTO_FREE char *key = names[i % 2] ? key_of(names[i % 2], i < 2 ? nic->name : NULL) : NULL;
        found = map_get(index, key, UNKNOWN);
    }
    return found < 0 ? NULL : &ports->at[found];
}

void switch_ports_free(switch_port_list *ports)
{
    EACH (port, ports)
        shape_clear(&switch_port_shape, port);
    list_free(ports);
}
