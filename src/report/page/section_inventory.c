/* The inventory section: the versions that the nodes have, the roles of their NICs, and their serial numbers. */
#include <string.h>

#include "base/hostlist.h"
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

/* One value of one property of one kind of part, such as a firmware version of the NICs. */
struct version {
    const char *kind, *name, *value; /* borrowed from the tree of versions */
    string_list nodes;
    int64_t parts;
};

struct version_table {
    LIST(struct version) versions;
    struct set keys;           /* in the order of `versions` */
    struct groups by_property; /* indexes of `versions` */
    struct groups by_kind;     /* indexes of `by_property` */
};

static void version_table_free(struct version_table *table)
{
    EACH (version, &table->versions)
        strings_free(&version->nodes);
    list_free(&table->versions);
    set_free(&table->keys);
    groups_free(&table->by_property);
    groups_free(&table->by_kind);
}

static void count_version(struct version_table *table, struct version seen, const char *node)
{
    AUTO_FREE char *property = xformat("%s\n%s", seen.kind, seen.name), *key = xformat("%s\n%s", property, seen.value);
    if (!groups_get(&table->by_property, property))
        groups_add(&table->by_kind, seen.kind, (int64_t)table->by_property.count);
    if (set_add(&table->keys, key)) {
        groups_add(&table->by_property, property, (int64_t)table->versions.count);
        *PUSH(&table->versions) = seen;
    }
    struct version *version = &table->versions.at[set_position(&table->keys, key)];
    version->parts++;
    if (*node && !(version->nodes.count && streq(version->nodes.at[version->nodes.count - 1], node)))
        strings_add(&version->nodes, node);
}

static void count_versions(const json_t *versions, struct version_table *table)
{
    json_t *parts, *values, *value;
    const char *node, *part, *name;
    json_object_foreach ((json_t *)versions, node, parts)
        json_object_foreach (parts, part, values)
            json_object_foreach (values, name, value) {
                const char *kind = *node || *part ? kind_of_part(part, values) : "run";
                if (!version_is_identity(name) && !streq(name, "PCI address"))
                    count_version(table, (struct version){kind, name, .value = json_string_value(value)}, node);
            }
}

static void add_version(struct page *page, const struct version *version, size_t all_nodes)
{
    AUTO_FREE char *hosts = hostlist_brief(&version->nodes, 80);
    page_cell(page, version->kind);
    page_cell(page, version->name);
    page_cell(page, version->value);
    page_count(page, version->nodes.count ? version->parts : UNKNOWN);
    page_cell(page, version->nodes.count == all_nodes && all_nodes > 1 ? "all" : hosts);
}

static void add_shared(struct page *page, const struct version_table *table, size_t all_nodes)
{
    size_t rows = 0;
    page_table(page, "part|what|value|>count|nodes");
    EACH (kind, &table->by_kind) {
        EACH (property, &kind->members) {
            const int_list *values = &table->by_property.at[*property].members;
            for (size_t i = 0; i < MIN(values->count, MOST_VALUES + 1) && rows++ < MOST_ROWS; i++) {
                const struct version *version = &table->versions.at[values->at[i]];
                AUTO_FREE char *rest = xformat("(%zu more values)", values->count - MOST_VALUES);
                add_version(page,
                            i < MOST_VALUES ? version : &(struct version){version->kind, version->name, .value = rest},
                            all_nodes);
            }
        }
    }
    page_more(page, rows, MOST_ROWS, "settings");
}

/* Adds everything that identifies a part, on one line. */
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

/* For the list of all nodes, which may be thousands. It leaves out the UUID of a GPU that has a serial number. */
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

static void add_serials(struct page *page, const struct result *result, const json_t *versions)
{
    AUTO(list_free) LIST(const char *) all = {0}, chosen = {0};
    AUTO_SET faulty = {0};
    EACH (name, &result->coverage.nodes.bad)
        set_add(&faulty, *name);
    EACH (repair, &result->history.repairs)
        if (repair->node && repair->status == STATUS_FAIL)
            set_add(&faulty, repair->node);
    EACH (node, &result->nodes)
        if (has_identities(json_object_get(versions, node->name)))
            *PUSH(&all) = node->name;
    size_t most = page->html ? MOST_FAULTY : MOST_IN_FULL;
    EACH (name, &all)
        if ((all.count <= MOST_IN_FULL || set_has(&faulty, *name)) && chosen.count < most)
            *PUSH(&chosen) = *name;
    if (!all.count)
        return;
    page_heading(page, 3, 0, NULL, "Serial numbers");
    if (chosen.count < all.count)
        page_paragraph(page, "%sThe serial numbers of all %zu nodes are in %s.",
                       chosen.count ? "This table has the nodes that had a fault. " : "", all.count,
                       page->html ? "the list below, which prints when it is open" : "report.html and the CSV");
    page_tags(page, "<div class=\"serials\">");
    if (chosen.count)
        page_table(page, "node|part|identity");
    EACH (name, &chosen)
        add_parts_in_full(page, *name, json_object_get(versions, *name));
    if (chosen.count < all.count && page->html) {
        page_tags(page, all.count <= MOST_OPEN_NODES ? "<details open=\"\">" : "<details>");
        page_tags(page, "<summary>Every node's serial numbers</summary>");
        page_table(page, "node|parts");
        EACH (name, &all)
            add_node_in_brief(page, *name, json_object_get(versions, *name));
        page_tags(page, "</details>");
    }
    page_tags(page, "</div>\n");
}

static void add_roles(struct page *page, const struct result *result)
{
    AUTO_GROUPS rows = {0}; /* the indexes of the nodes, by the first three cells, each ended by a line feed */
    EACH (node, &result->nodes) {
        AUTO(nic_groups_free) nic_group_list groups = {0};
        nic_groups_by_role(node, &groups);
        EACH (group, &groups) {
            AUTO_TEXT key = {0};
            const char *const cells[] = {nic_role_names[group->role], group->names.data, group->reason};
            for (size_t i = 0; i < COUNT_OF(cells); i++) {
                text_add_plain(&key, cells[i]);
                text_add(&key, "\n");
            }
            groups_add(&rows, key.data, node - result->nodes.at);
        }
    }
    if (!rows.count)
        return;
    page_heading(page, 3, 0, NULL, "Roles of the NICs");
    page_table(page, "role|ports|because|nodes");
    for (const struct groups_item *row = rows.at; row < rows.at + MIN(rows.count, MOST_ROLE_ROWS); row++) {
        AUTO(strings_free) string_list hosts = {0};
        EACH (node, &row->members)
            strings_add(&hosts, result->nodes.at[*node].name);
        AUTO_FREE char *brief = hostlist_brief(&hosts, 80);
        for (const char *cell = row->key; *cell; cell += strcspn(cell, "\n") + 1)
            page_cellf(page, "%.*s", (int)strcspn(cell, "\n"), cell);
        page_cell(page, hosts.count == result->nodes.count && hosts.count > 1 ? "all" : brief);
    }
    page_more(page, rows.count, MOST_ROLE_ROWS, "groups of ports");
}

void section_inventory(struct page *page, const struct result *result)
{
    AUTO_JSON *versions = result_versions(result);
    AUTO(version_table_free) struct version_table table = {0};
    count_versions(versions, &table);
    if (!table.versions.count)
        return;
    page_heading(page, 2, 0, NULL, "Inventory");
    add_shared(page, &table, result->nodes.count);
    add_roles(page, result);
    add_serials(page, result, versions);
}
