/* What is usual among a run's traits, and how two runs' differ. */
#include "base/text.h"
#include "compare/versions.h"

static bool is_a_node(const char *name)
{
    return *name && !streq(name, VERSIONS_USUAL);
}

void versions_add_usual(json_t *traits)
{
    AUTO_JSON *votes = json_object();
    json_t *usual = json_object(), *parts, *values, *value, *counts;
    const char *node, *part, *name, *text;
    json_int_t nodes = 0;
    json_object_foreach (traits, node, parts) {
        if (!is_a_node(node) || !json_object_size(json_object_get(parts, "")))
            continue;
        nodes++;
        json_object_foreach (parts, part, values) {
            json_t *ballots = json_member(votes, part);
            json_object_foreach (values, name, value)
                if (!version_is_identity(name))
                    json_count_up(json_member(ballots, name), json_string_value(value), 1);
        }
    }
    json_object_foreach (votes, part, values) {
        json_t *winners = json_member(usual, part);
        json_object_foreach (values, name, counts)
            json_object_foreach (counts, text, value)
                if (2 * json_integer_value(value) > nodes)
                    json_object_set_new_nocheck(winners, name, json_text(text));
    }
    json_object_set_new(traits, VERSIONS_USUAL, usual);
}

void versions_keep_unusual(json_t *traits, size_t most)
{
    AUTO_JSON *kept = json_object();
    json_t *parts, *values, *value;
    const json_t *usual = json_object_get(traits, VERSIONS_USUAL);
    const char *node, *part, *name;
    size_t count = 0;
    json_object_foreach (traits, node, parts) {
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
    json_object_clear(traits);
    json_object_update(traits, kept);
}

struct ledger {
    change_list *changes;
    json_t *places; /* in `changes`, by what changed and how */
    const char *node, *part;
};

static void note_change(const struct ledger *ledger, const char *name, const char *before, const char *after)
{
    AUTO_FREE char *key = xformat("%s\n%s\n%s", name, before ? before : "", after ? after : "");
    if (!json_object_get(ledger->places, key)) {
        json_object_set_new_nocheck(ledger->places, key, json_integer((json_int_t)ledger->changes->count));
        *PUSH(ledger->changes) =
            (struct change){.name = xstrdup(name), .before = xstrdup(before), .after = xstrdup(after)};
    }
    struct change *change = &ledger->changes->at[json_get_int(ledger->places, key)];
    string_list *nodes = &change->nodes;
    if (*ledger->node && !(nodes->count && streq(nodes->at[nodes->count - 1], ledger->node)))
        strings_add(nodes, ledger->node);
    if (*ledger->part && !streq(ledger->part, VERSIONS_VARIABLES) && !strings_have(&change->parts, ledger->part))
        strings_add(&change->parts, ledger->part);
}

static void compare_part(const struct ledger *ledger, json_t *before, json_t *after)
{
    bool all_read = streq(ledger->part, VERSIONS_VARIABLES);
    const char *name;
    json_t *value;
    json_object_foreach (after, name, value) {
        const char *earlier = json_get_text(before, name);
        if ((earlier || all_read) && !streq(earlier, json_string_value(value)))
            note_change(ledger, name, earlier, json_string_value(value));
    }
    json_object_foreach (before, name, value)
        if (all_read && !json_object_get(after, name))
            note_change(ledger, name, json_string_value(value), NULL);
}

void versions_compare(const json_t *before, const json_t *after, change_list *changes)
{
    AUTO_JSON *places = json_object();
    struct ledger ledger = {changes, places, NULL, NULL};
    json_t *parts, *values;
    json_object_foreach ((json_t *)after, ledger.node, parts) {
        if (streq(ledger.node, VERSIONS_USUAL))
            continue;
        const json_t *own = json_object_get(before, ledger.node);
        /* Only a node that was kept whole has its count of CPUs beside the usual one's. */
        bool whole = !*ledger.node || json_object_get(json_object_get(own, ""), "CPUs");
        json_object_foreach (parts, ledger.part, values) {
            json_t *usual = whole ? NULL : json_object_get(json_object_get(before, VERSIONS_USUAL), ledger.part),
                   *earlier = json_object_get(own, ledger.part);
            AUTO_JSON *known = json_object();
            json_object_update(known, usual);
            json_object_update(known, earlier);
            if (usual || earlier)
                compare_part(&ledger, known, values);
        }
    }
}
