#include "signoff/retest_plan.h"

#include "base/text.h"
#include "judge/exclusion.h"

enum { LEAST_PARTNERS = 3, PARTNERS_PER_LEAF = 2 };

struct choice {
    const struct table *table;
    unsigned checks;      /* a bit for each that has something open */
    unsigned replaceable; /* a bit for each kind of part that a repair may replace */
    bool may_grow;        /* by nodes or GPUs that were missing */
    bool all_nodes, all_rails;
    json_t *nodes;
    string_list *nics;
};

bool result_fails_by(const struct result *result, int status)
{
    return result_status(result, status) >= STATUS_INCOMPLETE;
}

/* A new part has to take every check that tests its kind. */
static void note_repair(struct choice *choice, const struct part *part, const struct finding *finding)
{
    enum part_kind kind = part->name ? part->kind : cause_part_kind(finding->cause);
    int check = check_named(finding->check);
    if (result_status(choice->table->result, finding->status) != STATUS_FAIL || finding_is_of_software(finding))
        return;
    /* What the whole cluster fails under load is mended in a switch or a setting. */
    if (part->kind == PART_CLUSTER && !check_is(check, CHECK_READS_ONLY))
        return;
    choice->replaceable |= 1U << kind;
    choice->may_grow |= streq(finding->cause, "gpu-missing");
    choice->all_rails |= part->kind != PART_NIC || part->down;
}

static void note_part(struct choice *choice, const struct part *part)
{
    const struct result *result = choice->table->result;
    bool is_open = false, needs_its_rail = false;
    for (int check = 0; check < check_count; check++) {
        struct cell cell = table_cell(choice->table, part, check);
        bool found = cell.finding && result_fails_by(result, cell.finding->status);
        if (!cell.missed && !result_fails_by(result, cell.status))
            continue;
        is_open = true;
        choice->checks |= 1U << check;
        needs_its_rail |= check_is(check, CHECK_EACH_RAIL) || found;
        choice->all_rails |= check_is(check, CHECK_EACH_RAIL) && part->kind != PART_NIC && (cell.missed || found);
    }
    EACH (index, &part->findings)
        note_repair(choice, part, &result->findings.at[*index]);
    choice->all_nodes |= is_open && part->kind == PART_CLUSTER;
    if (is_open && part->node)
        json_object_set_new_nocheck(choice->nodes, part->node, json_true());
    if (needs_its_rail && part->kind == PART_NIC)
        *PUSH(choice->nics) = xformat("%s/%s", part->node, part->name);
    EACH (inner, &part->parts)
        note_part(choice, inner);
}

static void choose_checks(const struct choice *choice, choice_list *chosen)
{
    const struct result *result = choice->table->result;
    EACH (listed, &result->checks) {
        int check = check_named(listed->name);
        if (check < 0)
            continue;
        /* A sign-off also lists what only its retests ran. */
        bool of_first_run = listed->status != STATUS_SKIP && (choices_have(&result->request.plan.checks, check) ||
                                                              check_is(check, CHECK_RUNS_ON_DEMAND));
        /* The checks that only read show what a repair has changed, down to the serial numbers. */
        bool wanted = check_is(check, CHECK_READS_ONLY);
        for (enum part_kind kind = PART_NODE; kind <= PART_NIC; kind++)
            wanted |= choice->replaceable & 1U << kind && check_involves(check, kind);
        bool may_apply_now = listed->status == STATUS_SKIP && choice->may_grow &&
                             check_is(check, CHECK_WHOLE_NODE | CHECK_BETWEEN_NODES);
        if (choice->checks & 1U << check || may_apply_now || (wanted && of_first_run))
            choices_add(chosen, check);
    }
    if (!chosen->count)
        choices_add(chosen, check_with(CHECK_RUNS_FIRST));
}

/* Healthy nodes under the suspects' own switches, and then others, until they outnumber the suspects. */
static void add_partners(const struct table *table, json_t *chosen)
{
    const struct fabric *fabric = &table->result->fabric;
    size_t wanted = json_object_size(chosen) + MAX(json_object_size(chosen) + 1, LEAST_PARTNERS);
    AUTO_JSON *lacking = json_object(), *suspects = json_copy(chosen);
    EACH (port, &fabric->ports)
        if (port->leaf && port->status >= STATUS_INCOMPLETE)
            json_object_set_new(lacking, port->leaf, json_integer(PARTNERS_PER_LEAF));
    EACH (port, &fabric->ports) {
        if (port->leaf && json_get_int(lacking, port->leaf) > 0 && !json_object_get(suspects, port->node)) {
            json_count_up(lacking, port->leaf, -1);
            json_object_set_new(chosen, port->node, json_true());
        }
    }
    EACH (node, &table->cluster.parts)
        if (json_object_size(chosen) < wanted)
            json_object_set_new(chosen, node->node, json_true());
}

static void list_nodes(const struct table *table, const json_t *chosen, bool all, string_list *names)
{
    AUTO_JSON *ordered = json_object();
    const char *name;
    json_t *value;
    EACH (asked, &table->result->request.nodes)
        json_object_set_new_nocheck(ordered, *asked, json_true());
    json_object_update_missing(ordered, table->node_indexes);
    json_object_foreach (ordered, name, value)
        if (table_node(table, name) ? table_node(table, name)->inventory && (all || json_object_get(chosen, name))
                                    : all)
            strings_add(names, name);
}

void retest_choose(const struct result *earlier, struct retest *retest)
{
    AUTO_TABLE table;
    AUTO_JSON *nodes = json_object();
    table_build(&table, earlier);
    struct choice choice = {&table, .nodes = nodes, .nics = &retest->nics};
    note_part(&choice, &table.cluster);
    /* Nodes that were ordered and never came have taken nothing. */
    if (earlier->request.plan.expect.nodes > (int64_t)earlier->nodes.count) {
        choice.replaceable |= 1U << PART_NODE;
        choice.all_rails = choice.may_grow = true;
    }
    choose_checks(&choice, &retest->checks);
    if (choice.all_rails || !choices_have(&retest->checks, check_with(CHECK_EACH_RAIL)))
        strings_free(&retest->nics);
    choice.all_nodes |= !json_object_size(nodes);
    list_nodes(&table, nodes, choice.all_nodes, &retest->suspects);
    add_partners(&table, nodes);
    list_nodes(&table, nodes, choice.all_nodes, &retest->nodes);
}

void retest_free(struct retest *retest)
{
    list_free(&retest->checks);
    strings_free(&retest->suspects);
    strings_free(&retest->nodes);
    strings_free(&retest->nics);
}
