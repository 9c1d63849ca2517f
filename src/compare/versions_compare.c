/* Finds the usual versions of a run, and how the versions of two runs differ. */
#include "base/text.h"
#include "compare/versions.h"

static bool is_a_node(const char *name)
{
    return *name && !streq(name, VERSIONS_USUAL);
}

static bool was_read(const char *node, const json_t *parts)
{
    return is_a_node(node) && json_object_size(json_object_get(parts, ""));
}

void versions_add_usual(json_t *versions)
{
    AUTO_MAP counts = {0};
    json_t *usual = json_object(), *parts, *values, *value;
    const char *node, *part, *name;
    int64_t nodes = 0;
    json_object_foreach (versions, node, parts)
        nodes += was_read(node, parts);
    json_object_foreach (versions, node, parts) {
        if (!was_read(node, parts))
            continue;
        json_object_foreach (parts, part, values) {
            json_t *usual_part = json_member(usual, part);
            json_object_foreach (values, name, value) {
                AUTO_FREE char *key = xformat("%s\n%s\n%s", part, name, json_string_value(value));
                if (!version_is_identity(name) && 2 * map_add(&counts, key, 1) > nodes)
                    json_object_set_nocheck(usual_part, name, value);
            }
        }
    }
    json_object_set_new(versions, VERSIONS_USUAL, usual);
}

void versions_keep_unusual(json_t *versions, size_t most)
{
    AUTO_JSON *kept = json_object();
    json_t *parts, *values, *value;
    const json_t *usual = json_object_get(versions, VERSIONS_USUAL);
    const char *node, *part, *name;
    size_t count = 0;
    json_object_foreach (versions, node, parts) {
        if (!is_a_node(node)) {
            json_object_set_nocheck(kept, node, parts);
            continue;
        }
        json_object_foreach (parts, part, values)
            json_object_foreach (values, name, value)
                if (!version_is_identity(name) &&
                    !json_equal(value, json_object_get(json_object_get(usual, part), name)) && count++ < most)
                    json_object_set_nocheck(json_member(json_member(kept, node), part), name, value);
    }
    json_object_clear(versions);
    json_object_update(versions, kept);
}

struct change_log {
    change_list *changes;
    struct map *places; /* the index in `changes`, by what changed and how */
    const char *node, *part;
};

static void note_change(const struct change_log *found, const char *name, const char *before, const char *after)
{
    AUTO_FREE char *key = xformat("%s\n%s\n%s", name, before ? before : "", after ? after : "");
    if (!map_has(found->places, key)) {
        map_put(found->places, key, (int64_t)found->changes->count);
        *PUSH(found->changes) =
            (struct version_change){.name = xstrdup(name), .before = xstrdup(before), .after = xstrdup(after)};
    }
    struct version_change *change = &found->changes->at[map_get(found->places, key, 0)];
    string_list *nodes = &change->nodes;
    if (*found->node && !(nodes->count && streq(nodes->at[nodes->count - 1], found->node)))
        strings_add(nodes, found->node);
    if (*found->part && !streq(found->part, VERSIONS_VARIABLES) && !strings_have(&change->parts, found->part))
        strings_add(&change->parts, found->part);
}

static void compare_part(const struct change_log *found, json_t *before, json_t *after)
{
    bool all_read = streq(found->part, VERSIONS_VARIABLES);
    const char *name;
    json_t *value;
    json_object_foreach (after, name, value) {
        const char *earlier = json_get_text(before, name);
        if ((earlier || all_read) && !streq(earlier, json_string_value(value)))
            note_change(found, name, earlier, json_string_value(value));
    }
    json_object_foreach (before, name, value)
        if (all_read && !json_object_get(after, name))
            note_change(found, name, json_string_value(value), NULL);
}

void versions_compare(const json_t *before, const json_t *after, change_list *changes)
{
    AUTO_MAP places = {0};
    struct change_log found = {changes, &places, NULL, NULL};
    json_t *parts, *values;
    json_object_foreach ((json_t *)after, found.node, parts) {
        if (streq(found.node, VERSIONS_USUAL))
            continue;
        const json_t *own = json_object_get(before, found.node);
        /* A condensed baseline leaves out the number of CPUs, so a node that has it was kept in full. */
        bool whole = !*found.node || json_object_get(json_object_get(own, ""), "CPUs");
        json_object_foreach (parts, found.part, values) {
            json_t *usual = whole ? NULL : json_object_get(json_object_get(before, VERSIONS_USUAL), found.part),
                   *earlier = json_object_get(own, found.part);
            AUTO_JSON *known = json_object();
            json_object_update(known, usual);
            json_object_update(known, earlier);
            if (usual || earlier)
                compare_part(&found, known, values);
        }
    }
}
