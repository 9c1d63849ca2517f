#include "model/topology.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define PLUG(member) FIELD(struct switch_port, member, TEXT)
const struct shape switch_port_shape = {.size = sizeof(struct switch_port),
                                        .quiet = true,
                                        .fields =
                                            SHAPE_FIELDS(PLUG(node), PLUG(nic), PLUG(guid), PLUG(leaf), PLUG(port))};

/* The node's name without its domain; an address stays whole. */
static char *key_of(const char *node, const char *nic)
{
    bool is_address = node[strspn(node, "0123456789.")] == '\0';
    char *key = xformat("%.*s/%s", (int)(is_address ? strlen(node) : strcspn(node, ".")), node, nic ? nic : "");
    for (char *letter = key; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return key;
}

json_t *topology_index(const switch_port_list *plugs)
{
    json_t *index = json_object();
    EACH (plug, plugs) {
        AUTO_FREE char *key = plug->node ? key_of(plug->node, plug->nic) : NULL;
        /* A name that two plugs have is neither's. */
        if (key)
            json_object_set_new(index, key, json_integer(json_object_get(index, key) ? UNKNOWN : plug - plugs->at));
        if (plug->guid)
            json_object_set_new(index, plug->guid, json_integer(plug - plugs->at));
    }
    return index;
}

const struct switch_port *topology_find(const switch_port_list *plugs, const json_t *index, const char *const names[2],
                                        const struct nic *nic)
{
    int64_t found = nic->guid ? json_get_int(index, nic->guid) : UNKNOWN;
    for (int i = 0; found < 0 && i < 4; i++) {
        AUTO_FREE char *key = names[i % 2] ? key_of(names[i % 2], i < 2 ? nic->name : NULL) : NULL;
        found = key ? json_get_int(index, key) : UNKNOWN;
    }
    return found < 0 ? NULL : &plugs->at[found];
}

void switch_ports_free(switch_port_list *plugs)
{
    EACH (plug, plugs)
        shape_clear(&switch_port_shape, plug);
    list_free(plugs);
}
