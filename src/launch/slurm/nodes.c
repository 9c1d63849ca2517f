/* Asking Slurm for the state of its nodes, and for its switches. */
#include <stdlib.h>
#include <string.h>

#include "base/shell.h"
#include "launch/slurm/slurm.h"
#include "parse/switch_topology.h"

/* Every command that might use Slurm waits this long, at most, to learn whether it is there. */
static const double DETECT_TIMEOUT_S = 5;

static bool run_sinfo(struct slurm_nodes *nodes, const char *partition, bool default_only, double timeout_s,
                      struct error *err)
{
    AUTO_PROGRAM sinfo = {.silence_s = timeout_s};
    AUTO(strings_free) string_list lines = {0};
    slurm_nodes_free(nodes);
    words_add(&sinfo.words, "sinfo", "--noheader", "--Node", "--format=%N|%P|%T|%E", NULL);
    words_add_option(&sinfo.words, "--partition", partition);
    if (!program_run(&sinfo, err))
        return false;
    split(text_string(&sinfo.output), "\n", &lines);
    /* A node has one line for each of its partitions. The name of the default partition ends in a star. */
    EACH (line, &lines) {
        char *rest = *line, *name = strsep(&rest, "|"), *in = strsep(&rest, "|"), *state = strsep(&rest, "|");
        if (rest && (partition || !default_only || strchr(in, '*')) && set_add(&nodes->names, name))
            *PUSH(&nodes->list) =
                (struct slurm_node){xstrdup(name), xstrdup(state), xstrdup(streq(rest, "none") ? NULL : rest)};
    }
    return true;
}

bool slurm_nodes_read(struct slurm_nodes *nodes, struct error *err)
{
    return slurm_nodes_read_partition(nodes, NULL, false, err);
}

bool slurm_nodes_read_partition(struct slurm_nodes *nodes, const char *partition, bool default_only, struct error *err)
{
    return run_sinfo(nodes, partition, default_only, SLURM_QUERY_TIMEOUT_S, err);
}

void slurm_nodes_free(struct slurm_nodes *nodes)
{
    EACH (node, &nodes->list) {
        free(node->name);
        free(node->state);
        free(node->reason);
    }
    list_free(&nodes->list);
    set_free(&nodes->names);
}

const struct slurm_node *slurm_nodes_find(const struct slurm_nodes *nodes, const char *name)
{
    int64_t position = set_position(&nodes->names, name);
    return position < 0 ? NULL : &nodes->list.at[position];
}

/* A state ends in a star if the node does not respond. */
bool slurm_node_is_down(const struct slurm_nodes *nodes, const char *name)
{
    const struct slurm_node *node = slurm_nodes_find(nodes, name);
    return node && (strchr(node->state, '*') || starts_with(node->state, "down"));
}

char *slurm_node_describe(const struct slurm_node *node)
{
    return xformat("its state in Slurm is %.*s%s%s%s", (int)strspn(node->state, SLURM_STATE_LETTERS), node->state,
                   strchr(node->state, '*') ? ", not responding" : "", node->reason ? ": " : "",
                   node->reason ? node->reason : "");
}

bool slurm_has_any_of(const string_list *hosts)
{
    struct error ignored;
    AUTO_SLURM_NODES nodes = {0};
    if (!program_exists("sinfo") || !run_sinfo(&nodes, NULL, false, DETECT_TIMEOUT_S, &ignored))
        return false;
    EACH (host, hosts)
        if (set_has(&nodes.names, *host))
            return true;
    return nodes.list.count && !hosts->count;
}

bool slurm_is_available(void)
{
    return slurm_has_any_of(&(string_list){0});
}

void slurm_read_topology(switch_port_list *ports)
{
    AUTO_PROGRAM scontrol = {.silence_s = SLURM_QUERY_TIMEOUT_S};
    AUTO_LINES lines = {0};
    struct error ignored; /* many clusters have no topology, and the links check then says so */
    words_add(&scontrol.words, "scontrol", "show", "topology", NULL);
    if (program_run(&scontrol, &ignored) &&
        !(lines_open_string(&lines, "scontrol", text_string(&scontrol.output), SIZE_MAX, &ignored) &&
          topology_read(&lines, ports, &ignored)))
        switch_ports_free(ports);
}
