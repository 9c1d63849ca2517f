#include "parse/switch_topology.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/hostlist.h"
#include "base/limits.h"
#include "base/regex.h"

#define FORMATS "a topology.conf, the output of `ibnetdiscover` without -p, or that of `kubectl get nodes -o json`"

static const char *skip_indent(const char *line)
{
    return line + strspn(line, " \t");
}

/* Moves to the next line that is neither blank nor a comment. */
static bool next_statement(struct lines *lines)
{
    while (lines_next(lines)) {
        char first = *skip_indent(text_string(&lines->line));
        if (first && first != '#')
            return true;
    }
    return false;
}

struct slurm_switches {
    switch_port_list *ports;
    struct map indexes, switch_counts; /* for each node: its index in `ports`, and how many switches it is on */
    size_t links;
};

static void slurm_switches_free(struct slurm_switches *switches)
{
    map_free(&switches->indexes);
    map_free(&switches->switch_counts);
}

/* Slurm knows a node's switches, but not which NIC is on which. So all of a node's switches together count as its
 * leaf. */
static bool add_slurm_switch(const char *name, const char *notation, struct slurm_switches *switches, struct error *err)
{
    AUTO(strings_free) string_list nodes = {0};
    switch_port_list *ports = switches->ports;
    if (strlen(name) > LONGEST_SWITCH_NAME)
        return FAIL(err, "'%.40s...' is too long for a switch name", name);
    if (!hostlist_expand(notation, &nodes, err))
        return false;
    switches->links += nodes.count;
    if (switches->links > MOST_SWITCH_LINKS)
        return FAIL(err, "the file has more than %d links between nodes and switches, which is the limit",
                    MOST_SWITCH_LINKS);
    EACH (node, &nodes) {
        int64_t index = map_get(&switches->indexes, *node, -1);
        if (map_add(&switches->switch_counts, *node, 1) > MOST_SWITCHES_OF_A_NODE)
            return FAIL(err, "%s is on more than %d switches", *node, MOST_SWITCHES_OF_A_NODE);
        if (index >= 0 && (size_t)index < ports->count) {
            AUTO_FREE char *joined = xformat("%s,%s", ports->at[index].leaf, name);
            replace_string(&ports->at[index].leaf, joined);
        } else {
            map_put(&switches->indexes, *node, (int64_t)ports->count);
            *PUSH(ports) = (struct switch_port){.node = xstrdup(*node), .leaf = xstrdup(name)};
        }
    }
    return true;
}

static bool read_slurm_statement(const char *statement, struct slurm_switches *switches, struct error *err)
{
    AUTO(strings_free) string_list words = {0};
    const char *name = NULL, *nodes = NULL;
    bool upper = false, named = false;
    split(statement, " \t", &words);
    EACH (word, &words) {
        char *value = strchr(*word, '=');
        if (!value)
            return FAIL(err, "'%.80s' is not KEY=VALUE%s", *word,
                        strcasecmp(*word, "include")
                            ? ""
                            : "; give the output of `scontrol show topology` in place of a file that includes others");
        *value++ = '\0';
        value += *value == '"';
        value[strcspn(value, "\"")] = '\0';
        name = !strcasecmp(*word, "SwitchName") || !strcasecmp(*word, "BlockName") ? value : name;
        nodes = strcasecmp(*word, "Nodes") ? nodes : value;
        upper |= !strcasecmp(*word, "Switches");
        named |= !strcasecmp(*word, "BlockSizes") || !strcasecmp(*word, "AggregatedBlock") ||
                 !strcasecmp(*word, "BlockName");
    }
    if (name ? !*name || !(nodes || upper || named) : !named)
        return FAIL(err, "a line needs SwitchName=NAME or BlockName=NAME, and then Nodes= or Switches=");
    /* scontrol lists the nodes under the upper switches too. */
    return upper || !name || !nodes || streq(nodes, "(null)") || add_slurm_switch(name, nodes, switches, err);
}

static bool read_slurm(struct lines *lines, switch_port_list *ports, struct error *err)
{
    AUTO(slurm_switches_free) struct slurm_switches switches = {.ports = ports};
    do {
        AUTO_TEXT statement = {0};
        int64_t number = lines->number;
        for (bool continues = true; continues;) {
            const char *line = text_string(&lines->line);
            size_t length = strcspn(line, "#");
            while (length && strchr(" \t", line[length - 1]))
                length--;
            continues = length && line[length - 1] == '\\';
            text_add_bytes(&statement, line, length - continues);
            continues = continues && lines_next(lines);
        }
        if (!read_slurm_statement(text_string(&statement), &switches, err))
            return FAIL_IN(err, "%s:%" PRId64, lines->name, number);
    } while (next_statement(lines));
    return true;
}

/* Names each switch by its description, unless another switch has the same one. Unnamed switches all share one
 * default description. */
static void name_switches(switch_port_list *ports, const string_list *descriptions)
{
    AUTO_MAP first_ports = {0};
    AUTO_SET shared = {0};
    for (size_t i = 0; i < descriptions->count; i++) {
        int64_t first = map_get(&first_ports, descriptions->at[i], -1);
        if (first < 0)
            map_put(&first_ports, descriptions->at[i], (int64_t)i);
        else if (!streq(ports->at[first].leaf, ports->at[i].leaf))
            set_add(&shared, descriptions->at[i]);
    }
    for (size_t i = 0; i < descriptions->count; i++)
        if (*descriptions->at[i] && !set_has(&shared, descriptions->at[i]))
            replace_string(&ports->at[i].leaf, descriptions->at[i]);
}

/* Each adapter has one line with its description (the node's name and the adapter's), and then one line for each
 * port. */
static bool read_ibnetdiscover(struct lines *lines, switch_port_list *ports, struct error *err)
{
    struct regex *device = regex_create_or_abort("^\\s*(Ca|Switch|Rt)\\s+\\d+\\s+\"[^\"]*\"(?:\\s*#\\s*\"(.*)\")?");
    struct regex *port = regex_create_or_abort(
        "^\\s*\\[\\d+\\](?:\\[ext "
        "\\d+\\])?\\(([[:xdigit:]]{1,16})\\)\\s*\"([HSR])-([[:xdigit:]]+)\"\\[(\\d+)\\](?:[^\"]*\"(.*)\")?");
    AUTO(strings_free) string_list adapter = {0}, descriptions = {0};
    bool in_adapter = false, valid = true;
    do {
        const char *line = text_string(&lines->line);
        if (lines->line.length > LONGEST_CABLING_LINE) {
            valid = FAIL(err, "%s:%" PRId64 ": the line is longer than the limit of %d bytes", lines->name,
                         lines->number, LONGEST_CABLING_LINE);
        } else if (regex_find(device, line)) {
            AUTO_FREE char *description = regex_text(device, 2);
            in_adapter = *regex_start(device, 1) == 'C';
            strings_free(&adapter);
            split(description ? description : "", " ", &adapter);
        } else if (in_adapter && *skip_indent(line) == '[') {
            valid = regex_find(port, line) ||
                    FAIL(err, "%s:%" PRId64 ": an adapter's port should read [1](GUID) \"S-GUID\"[PORT]", lines->name,
                         lines->number);
            if (!valid || *regex_start(port, 2) != 'S')
                continue;
            AUTO_FREE char *leaf = regex_text(port, 3), *description = regex_text(port, 5);
            *PUSH(ports) = (struct switch_port){.node = adapter.count > 1 ? xstrdup(adapter.at[0]) : NULL,
                                                .nic = adapter.count > 1 ? xstrdup(adapter.at[1]) : NULL,
                                                .guid = xformat("0x%016llx", strtoull(regex_start(port, 1), NULL, 16)),
                                                .leaf = xformat("S-%s", leaf),
                                                .port = regex_text(port, 4)};
            strings_add(&descriptions, description ? description : "");
        }
    } while (valid && next_statement(lines));
    name_switches(ports, &descriptions);
    regex_destroy(device);
    regex_destroy(port);
    return valid;
}

void topology_of_kubernetes(const json_t *nodes, switch_port_list *ports)
{
    /* For each provider, the label of the switch nearest to the node comes first. AWS counts its layers from the
     * top. */
    static const char *const labels[] = {
        "fabric.topograph.run/tier-0",           "network.topology.nvidia.com/leaf",
        "network.topology.nvidia.com/block",     "topology.k8s.aws/network-node-layer-4",
        "topology.k8s.aws/network-node-layer-3", "cloud.google.com/gce-topology-subblock",
        "cloud.google.com/gce-topology-block",   "oci.oraclecloud.com/rdma.local_block_id",
        "ib.coreweave.cloud/leafgroup"};
    size_t i;
    const json_t *node;
    json_array_foreach (json_object_get(nodes, "items"), i, node) {
        const json_t *metadata = json_object_get(node, "metadata");
        const char *name = json_get_text(metadata, "name"), *leaf = NULL;
        for (size_t label = 0; label < COUNT_OF(labels) && !leaf; label++)
            leaf = json_get_text(json_object_get(metadata, "labels"), labels[label]);
        /* CoreWeave numbers the groups within each superpod. */
        const char *pod = json_get_text(json_object_get(metadata, "labels"), "ib.coreweave.cloud/superpod");
        if (name && leaf && *leaf)
            *PUSH(ports) =
                (struct switch_port){.node = xstrdup(name), .leaf = pod ? xformat("%s/%s", pod, leaf) : xstrdup(leaf)};
    }
}

static bool read_kubernetes(struct lines *lines, switch_port_list *ports, struct error *err)
{
    AUTO_JSON *nodes = lines_rest_as_json(lines, err);
    if (!nodes)
        return false;
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(nodes, "plugs"), i, item) { /* `render` writes this form for its pods */
        struct switch_port *port = PUSH(ports);
        shape_init(&switch_port_shape, port);
        if (!shape_read(&switch_port_shape, port, item, err) ||
            !((port->leaf && (port->node || port->guid)) || FAIL(err, "it needs a leaf, and a node or a guid")))
            return FAIL_IN(err, "%s: item %zu of 'plugs'", lines->name, i + 1);
    }
    topology_of_kubernetes(nodes, ports);
    return ports->count || FAIL(err, "%s: no node under 'items' has a label that names its switch", lines->name);
}

bool topology_read(struct lines *lines, switch_port_list *ports, struct error *err)
{
    static const char *const slurm_starts[] = {"SwitchName", "BlockName", "BlockSizes", "Include"};
    static const char *const ibnetdiscover_starts[] = {"vendid=", "devid=", "sysimgguid=", "switchguid=", "caguid=",
                                                       "Switch",  "Ca",     "Chassis",     "Non-Chassis", "DR path"};
    if (!next_statement(lines))
        return lines_check(lines, err) && FAIL(err, "%s is empty; it should be " FORMATS, lines->name);
    const char *line = skip_indent(text_string(&lines->line));
    bool (*read)(struct lines *, switch_port_list *, struct error *) = *line == '{' ? read_kubernetes : NULL;
    for (size_t i = 0; i < COUNT_OF(slurm_starts) && !read; i++)
        read = strncasecmp(line, slurm_starts[i], strlen(slurm_starts[i])) ? NULL : read_slurm;
    for (size_t i = 0; i < COUNT_OF(ibnetdiscover_starts) && !read; i++)
        read = starts_with(line, ibnetdiscover_starts[i]) ? read_ibnetdiscover : NULL;
    if (!read)
        return FAIL(err, "%s:%" PRId64 ": this is not " FORMATS, lines->name, lines->number);
    return read(lines, ports, err) && lines_check(lines, err) &&
           (ports->count || FAIL(err, "%s does not list any node or NIC on a switch", lines->name));
}
