#include "parse/topology.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/hostlist.h"
#include "base/limits.h"
#include "base/regex.h"

#define FORMATS "a topology.conf, the output of `ibnetdiscover` without -p, or that of `kubectl get nodes -o json`"

static const char *without_margin(const char *line)
{
    return line + strspn(line, " \t");
}

/* Moves to the next line that is neither blank nor a comment. */
static bool next_statement(struct lines *lines)
{
    while (lines_next(lines)) {
        char first = *without_margin(text_string(&lines->line));
        if (first && first != '#')
            return true;
    }
    return false;
}

struct groups {
    switch_port_list *plugs;
    json_t *indexes, *switches; /* by node: its plug, and the number of its switches */
    size_t links;
};

/* Slurm knows only a node's switches, and not which NIC is on which. So a node's set of them is its group. */
static bool add_slurm_group(const char *name, const char *notation, struct groups *groups, struct error *err)
{
    AUTO(strings_free) string_list nodes = {0};
    switch_port_list *plugs = groups->plugs;
    if (strlen(name) > LONGEST_SWITCH_NAME)
        return FAIL(err, "'%.40s...' is too long for a switch's name", name);
    if (!hostlist_expand(notation, &nodes, err))
        return false;
    groups->links += nodes.count;
    if (groups->links > MOST_PLUGS)
        return FAIL(err, "that is more than %d links between nodes and switches", MOST_PLUGS);
    EACH (node, &nodes) {
        int64_t index = json_get_int(groups->indexes, *node);
        if (json_count_up(groups->switches, *node, 1) >= MOST_SWITCHES_OF_A_NODE)
            return FAIL(err, "%s is on more than %d switches", *node, MOST_SWITCHES_OF_A_NODE);
        if (index >= 0 && (size_t)index < plugs->count) {
            AUTO_FREE char *joined = xformat("%s,%s", plugs->at[index].leaf, name);
            replace_string(&plugs->at[index].leaf, joined);
        } else {
            json_object_set_new(groups->indexes, *node, json_integer((json_int_t)plugs->count));
            *PUSH(plugs) = (struct switch_port){.node = xstrdup(*node), .leaf = xstrdup(name)};
        }
    }
    return true;
}

static bool read_slurm_statement(const char *statement, struct groups *groups, struct error *err)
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
    return upper || !name || !nodes || streq(nodes, "(null)") || add_slurm_group(name, nodes, groups, err);
}

static bool read_slurm(struct lines *lines, switch_port_list *plugs, struct error *err)
{
    AUTO_JSON *indexes = json_object(), *switches = json_object();
    struct groups groups = {plugs, indexes, switches, 0};
    do {
        AUTO_TEXT statement = {0};
        int64_t number = lines->number;
        for (bool goes_on = true; goes_on;) {
            const char *line = text_string(&lines->line);
            size_t length = strcspn(line, "#");
            while (length && strchr(" \t", line[length - 1]))
                length--;
            goes_on = length && line[length - 1] == '\\';
            text_add_bytes(&statement, line, length - goes_on);
            goes_on = goes_on && lines_next(lines);
        }
        if (!read_slurm_statement(text_string(&statement), &groups, err))
            return FAIL_IN(err, "%s:%" PRId64, lines->name, number);
    } while (next_statement(lines));
    return true;
}

/* A switch goes by its description, unless another has the same, as all do that nobody has named. */
static void name_switches(switch_port_list *plugs, const string_list *descriptions)
{
    AUTO_JSON *owners = json_object();
    for (size_t i = 0; i < descriptions->count; i++) {
        const char *owner = json_get_text(owners, descriptions->at[i]), *guid = plugs->at[i].leaf;
        json_object_set_new(owners, descriptions->at[i], json_text(!owner || streq(owner, guid) ? guid : ""));
    }
    for (size_t i = 0; i < descriptions->count; i++)
        if (*descriptions->at[i] && streq(json_get_text(owners, descriptions->at[i]), plugs->at[i].leaf))
            replace_string(&plugs->at[i].leaf, descriptions->at[i]);
}

/* Each adapter has a line with its description, which is its node's name and its own, and then one for each port. */
static bool read_ibnetdiscover(struct lines *lines, switch_port_list *plugs, struct error *err)
{
    struct regex *device = regex_literal("^\\s*(Ca|Switch|Rt)\\s+\\d+\\s+\"[^\"]*\"(?:\\s*#\\s*\"(.*)\")?");
    struct regex *port = regex_literal(
        "^\\s*\\[\\d+\\](?:\\[ext "
        "\\d+\\])?\\(([[:xdigit:]]{1,16})\\)\\s*\"([HSR])-([[:xdigit:]]+)\"\\[(\\d+)\\](?:[^\"]*\"(.*)\")?");
    AUTO(strings_free) string_list adapter = {0}, descriptions = {0};
    bool in_adapter = false, sound = true;
    do {
        const char *line = text_string(&lines->line);
        if (lines->line.length > LONGEST_CABLING_LINE) {
            sound = FAIL(err, "%s:%" PRId64 ": the line is longer than the limit of %d bytes", lines->name,
                         lines->number, LONGEST_CABLING_LINE);
        } else if (regex_find(device, line)) {
            AUTO_FREE char *description = regex_text(device, 2);
            in_adapter = *regex_start(device, 1) == 'C';
            strings_free(&adapter);
            split(description ? description : "", " ", &adapter);
        } else if (in_adapter && *without_margin(line) == '[') {
            sound = regex_find(port, line) ||
                    FAIL(err, "%s:%" PRId64 ": an adapter's port should read [1](GUID) \"S-GUID\"[PORT]", lines->name,
                         lines->number);
            if (!sound || *regex_start(port, 2) != 'S')
                continue;
            AUTO_FREE char *leaf = regex_text(port, 3), *description = regex_text(port, 5);
            *PUSH(plugs) = (struct switch_port){.node = adapter.count > 1 ? xstrdup(adapter.at[0]) : NULL,
                                                .nic = adapter.count > 1 ? xstrdup(adapter.at[1]) : NULL,
                                                .guid = xformat("0x%016llx", strtoull(regex_start(port, 1), NULL, 16)),
                                                .leaf = xformat("S-%s", leaf),
                                                .port = regex_text(port, 4)};
            strings_add(&descriptions, description ? description : "");
        }
    } while (sound && next_statement(lines));
    name_switches(plugs, &descriptions);
    regex_destroy(device);
    regex_destroy(port);
    return sound;
}

void topology_of_kubernetes(const json_t *nodes, switch_port_list *plugs)
{
    /* Of each family, the label that is nearest to the node comes first. AWS counts its layers from the top. */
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
            *PUSH(plugs) =
                (struct switch_port){.node = xstrdup(name), .leaf = pod ? xformat("%s/%s", pod, leaf) : xstrdup(leaf)};
    }
}

static bool read_kubernetes(struct lines *lines, switch_port_list *plugs, struct error *err)
{
    AUTO_JSON *nodes = lines_rest_as_json(lines, err);
    if (!nodes)
        return false;
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(nodes, "plugs"), i, item) { /* as `render` hands them to its pods */
        struct switch_port *plug = PUSH(plugs);
        shape_init(&switch_port_shape, plug);
        if (!shape_read(&switch_port_shape, plug, item, err) ||
            !((plug->leaf && (plug->node || plug->guid)) || FAIL(err, "it needs a leaf, and a node or a guid")))
            return FAIL_IN(err, "%s: plug %zu", lines->name, i + 1);
    }
    topology_of_kubernetes(nodes, plugs);
    return plugs->count || FAIL(err, "%s: no node under 'items' has a label that names its switch", lines->name);
}

bool topology_read(struct lines *lines, switch_port_list *plugs, struct error *err)
{
    static const char *const of_slurm[] = {"SwitchName", "BlockName", "BlockSizes", "Include"};
    static const char *const of_infiniband[] = {"vendid=", "devid=", "sysimgguid=", "switchguid=", "caguid=",
                                                "Switch",  "Ca",     "Chassis",     "Non-Chassis", "DR path"};
    if (!next_statement(lines))
        return lines_ended_well(lines, err) && FAIL(err, "%s is empty; it should be " FORMATS, lines->name);
    const char *line = without_margin(text_string(&lines->line));
    bool (*read)(struct lines *, switch_port_list *, struct error *) = *line == '{' ? read_kubernetes : NULL;
    for (size_t i = 0; i < COUNT_OF(of_slurm) && !read; i++)
        read = strncasecmp(line, of_slurm[i], strlen(of_slurm[i])) ? NULL : read_slurm;
    for (size_t i = 0; i < COUNT_OF(of_infiniband) && !read; i++)
        read = starts_with(line, of_infiniband[i]) ? read_ibnetdiscover : NULL;
    if (!read)
        return FAIL(err, "%s:%" PRId64 ": this is not " FORMATS, lines->name, lines->number);
    return read(lines, plugs, err) && lines_ended_well(lines, err) &&
           (plugs->count || FAIL(err, "%s puts no node or NIC on a switch", lines->name));
}
