/* What the nodes have: first what they share, and then the serial numbers. */
#include <string.h>

#include "base/hostlist.h"
#include "base/tree.h"
#include "compare/versions.h"
#include "model/nic_roles.h"
#include "report/markup.h"
#include "report/page/sections.h"

enum {
    MOST_VALUES = 6,
    MOST_ROWS = 150,
    MOST_ROLE_ROWS = 24,
    MOST_IN_FULL = 4,
    MOST_FAULTY = 16,
    MOST_OPEN_NODES = 64
};

static const char *kind_of_part(const char *part, const json_t *values)
{
    return !*part                                                         ? "node"
           : streq(part, VERSIONS_VARIABLES) || streq(part, "Python")     ? part
           : starts_with(part, "gpu") || json_object_get(values, "VBIOS") ? "GPU"
                                                                          : "NIC";
}

/* {KIND: {NAME: {VALUE: {NODE: how many of its parts}}}} */
static json_t *gather(const json_t *traits)
{
    json_t *kinds = json_object(), *parts, *values, *value;
    const char *node, *part, *name;
    json_object_foreach ((json_t *)traits, node, parts)
        json_object_foreach (parts, part, values)
            json_object_foreach (values, name, value) {
                if (version_is_identity(name) || streq(name, "PCI address"))
                    continue;
                json_t *kind = json_member(kinds, *node || *part ? kind_of_part(part, values) : "run");
                json_count_up(json_member(json_member(kind, name), json_string_value(value)), node, 1);
            }
    return kinds;
}

static void add_value(struct page *page, const char *value, const json_t *nodes, size_t all_nodes)
{
    AUTO(strings_free) string_list names = {0};
    const char *node;
    json_t *count;
    int64_t parts = 0;
    json_object_foreach ((json_t *)nodes, node, count) {
        parts += json_integer_value(count);
        if (*node)
            strings_add(&names, node);
    }
    AUTO_FREE char *hosts = hostlist_brief(&names, 80);
    page_cell(page, value);
    page_count(page, names.count ? parts : UNKNOWN);
    page_cell(page, names.count == all_nodes && all_nodes > 1 ? "all" : hosts);
}

static void add_shared(struct page *page, const json_t *kinds, size_t all_nodes)
{
    const char *kind, *name, *value;
    json_t *names, *values, *nodes;
    size_t rows = 0;
    page_table(page, "part|what|value|>count|nodes");
    json_object_foreach ((json_t *)kinds, kind, names) {
        json_object_foreach (names, name, values) {
            size_t shown = 0;
            json_object_foreach (values, value, nodes) {
                if (shown++ > MOST_VALUES || rows++ >= MOST_ROWS)
                    break;
                AUTO_FREE char *rest = xformat("(%zu more values)", json_object_size(values) - MOST_VALUES);
                page_cell(page, kind);
                page_cell(page, name);
                add_value(page, shown > MOST_VALUES ? rest : value, shown > MOST_VALUES ? NULL : nodes, all_nodes);
            }
        }
    }
    page_more(page, rows, MOST_ROWS, "settings");
}

/* All that tells a part from another, on one line. */
static void add_identity(struct text *line, const json_t *values, const char *except)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)values, name, value)
        if (version_is_identity(name) && !streq(name, except))
            text_add_item(line, ", ", "%s %s", name, json_string_value(value));
}

static bool has_identities(const json_t *parts)
{
    AUTO_TEXT line = {0};
    const char *part;
    json_t *values;
    json_object_foreach ((json_t *)parts, part, values)
        add_identity(&line, values, NULL);
    return line.length;
}

static void add_parts_in_full(struct page *page, const char *node, const json_t *parts)
{
    const char *part;
    json_t *values;
    json_object_foreach ((json_t *)parts, part, values) {
        AUTO_TEXT line = {0};
        add_identity(&line, values, NULL);
        if (!line.length)
            continue;
        page_cell(page, node);
        page_cell(page, part);
        page_cell(page, line.data);
    }
}

/* For a list of thousands. A GPU's serial number is enough there. */
static void add_node_in_brief(struct page *page, const char *node, const json_t *parts)
{
    AUTO_TEXT all = {0};
    const char *part;
    json_t *values;
    json_object_foreach ((json_t *)parts, part, values) {
        AUTO_TEXT line = {0};
        add_identity(&line, values, json_object_get(values, "serial") ? "UUID" : NULL);
        if (line.length)
            text_add_item(&all, "; ", "%s%s%s", part, *part ? ": " : "", line.data);
    }
    page_cell(page, node);
    page_cell(page, text_string(&all));
}

static void add_serials(struct page *page, const struct result *result, const json_t *traits)
{
    AUTO(list_free) LIST(const char *) all = {0}, chosen = {0};
    AUTO_JSON *faulty = json_object();
    EACH (name, &result->coverage.nodes.bad)
        json_count_up(faulty, *name, 1);
    EACH (repair, &result->history.repairs)
        if (repair->node && repair->status == STATUS_FAIL)
            json_count_up(faulty, repair->node, 1);
    EACH (node, &result->nodes)
        if (has_identities(json_object_get(traits, node->name)))
            *PUSH(&all) = node->name;
    size_t most = page->html ? MOST_FAULTY : MOST_IN_FULL;
    EACH (name, &all)
        if ((all.count <= MOST_IN_FULL || json_object_get(faulty, *name)) && chosen.count < most)
            *PUSH(&chosen) = *name;
    if (!all.count)
        return;
    page_heading(page, 3, 0, NULL, "Serial numbers");
    if (chosen.count < all.count)
        page_paragraph(page, "%sThose of all %zu nodes are in %s.",
                       chosen.count ? "These are of nodes that had a fault. " : "", all.count,
                       page->html ? "the list below, which prints when it is open" : "report.html and the CSV");
    page_tags(page, "<div class=\"serials\">");
    if (chosen.count)
        page_table(page, "node|part|identity");
    EACH (name, &chosen)
        add_parts_in_full(page, *name, json_object_get(traits, *name));
    if (chosen.count < all.count && page->html) {
        page_tags(page, all.count <= MOST_OPEN_NODES ? "<details open=\"\">" : "<details>");
        page_tags(page, "<summary>Every node's serial numbers</summary>");
        page_table(page, "node|parts");
        EACH (name, &all)
            add_node_in_brief(page, *name, json_object_get(traits, *name));
        page_tags(page, "</details>");
    }
    page_tags(page, "</div>\n");
}

/* {ROLE AND REASON: {NAMES OF A NODE'S PORTS THAT HAVE IT: [NODE]}}, with a line feed after the role. */
static json_t *gather_roles(const struct result *result)
{
    json_t *roles = json_object();
    EACH (node, &result->nodes) {
        AUTO(nic_groups_free) nic_group_list groups = {0};
        nic_groups_by_role(node, &groups);
        EACH (group, &groups) {
            AUTO_FREE char *key = xformat("%s\n%s", nic_role_names[group->role], group->reason);
            json_group_add(json_member(roles, key), group->names.data, json_text(node->name));
        }
    }
    return roles;
}

static void add_roles(struct page *page, const struct result *result)
{
    AUTO_JSON *roles = gather_roles(result);
    const char *key, *names;
    json_t *groups, *nodes;
    size_t rows = 0;
    if (!json_object_size(roles))
        return;
    page_heading(page, 3, 0, NULL, "Roles of the NICs");
    page_table(page, "role|ports|because|nodes");
    json_object_foreach (roles, key, groups) {
        json_object_foreach (groups, names, nodes) {
            if (rows++ >= MOST_ROLE_ROWS)
                continue;
            AUTO(strings_free) string_list hosts = {0};
            for (size_t i = 0; i < json_array_size(nodes); i++)
                strings_add(&hosts, json_string_value(json_array_get(nodes, i)));
            AUTO_FREE char *brief = hostlist_brief(&hosts, 80);
            page_cellf(page, "%.*s", (int)strcspn(key, "\n"), key);
            page_cell(page, names);
            page_cell(page, strchr(key, '\n') + 1);
            page_cell(page, hosts.count == result->nodes.count && hosts.count > 1 ? "all" : brief);
        }
    }
    page_more(page, rows, MOST_ROLE_ROWS, "groups of ports");
}

void section_inventory(struct page *page, const struct result *result)
{
    AUTO_JSON *traits = result_versions(result), *kinds = gather(traits);
    if (!json_object_size(kinds))
        return;
    page_heading(page, 2, 0, NULL, "Inventory");
    add_shared(page, kinds, result->nodes.count);
    add_roles(page, result);
    add_serials(page, result, traits);
}
