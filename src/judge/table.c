#include "judge/table.h"

#include <stdlib.h>

#include "base/text.h"
#include "judge/exclusion.h"

void table_init(struct table *table, const struct result *result)
{
    *table = (struct table){.result = result};
}

static void part_free(struct part *part)
{
    EACH (inner, &part->parts)
        part_free(inner);
    list_free(&part->parts);
    list_free(&part->entries);
    list_free(&part->findings);
}

void table_free(struct table *table)
{
    part_free(&table->cluster);
    for (size_t i = 0; i < table->tests.count; i++) {
        free(table->tests.at[i]->name);
        free(table->tests.at[i]);
    }
    list_free(&table->tests);
    set_free(&table->node_names);
}

struct part *table_node(const struct table *table, const char *name)
{
    int64_t index = set_position(&table->node_names, name);
    return index < 0 ? NULL : &table->cluster.parts.at[index];
}

struct part *table_add_node(struct table *table, const char *name)
{
    struct part *node = table_node(table, name);
    if (node)
        return node;
    set_add(&table->node_names, name);
    node = PUSH(&table->cluster.parts);
    *node = (struct part){.kind = PART_NODE, .node = name};
    return node;
}

struct part *part_device(const struct part *node, enum part_kind kind, const char *name)
{
    if (!node)
        return NULL;
    EACH (device, &node->parts)
        if (device->kind == kind && streq(device->name, name))
            return device;
    return NULL;
}

struct part *part_add_device(struct part *node, enum part_kind kind, const char *name)
{
    struct part *device = part_device(node, kind, name);
    if (device)
        return device;
    device = PUSH(&node->parts);
    *device = (struct part){.kind = kind, .node = node->node, .name = name};
    return device;
}

struct part *table_same_place(const struct table *table, const struct part *other)
{
    if (other->kind == PART_CLUSTER)
        return (struct part *)&table->cluster;
    struct part *node = table_node(table, other->node);
    return other->kind == PART_NODE ? node : part_device(node, other->kind, other->name);
}

bool parts_share_place(const struct part *part, const struct part *other)
{
    return part->kind == other->kind && (!part->node || streq(part->node, other->node)) &&
           (!part->name || streq(part->name, other->name));
}

struct test *table_add_test(struct table *table, int check, const char *name)
{
    struct test *test = xcalloc(1, sizeof *test);
    *test = (struct test){.check = check, .name = xstrdup(name), .value = NAN, .threshold = NAN, .expected = NAN};
    *PUSH(&table->tests) = test;
    return test;
}

void part_add_entry(struct part *part, struct entry entry)
{
    EACH (known, &part->entries) {
        bool either_missed = known->status == STATUS_SKIP || entry.status == STATUS_SKIP;
        if (!either_missed || known->test->check != entry.test->check || !streq(known->test->name, entry.test->name))
            continue;
        if (known->status == STATUS_SKIP)
            *known = entry;
        return;
    }
    *PUSH(&part->entries) = entry;
}

/* A finding's device may also be a switch, a PCI address or a group of NICs. Then the finding is the node's. */
static struct part *device_of(const struct part *node, const struct finding *finding)
{
    struct part *gpu = part_device(node, PART_GPU, finding->device),
                *nic = part_device(node, PART_NIC, finding->device);
    return gpu && nic ? (cause_part_kind(finding->cause) == PART_NIC ? nic : gpu) : gpu ? gpu : nic;
}

struct part *table_part_of(const struct table *table, const struct finding *finding)
{
    struct part *node = table_node(table, finding->node), *device = device_of(node, finding);
    return device ? device : node ? node : (struct part *)&table->cluster;
}

/* Adds a part that only a finding names, such as a storage port or a node in a log. */
static void add_failed_part(struct table *table, const struct finding *finding)
{
    struct part *node = table_add_node(table, finding->node);
    if (finding->device && !device_of(node, finding) && node->inventory &&
        inventory_nic(node->inventory, finding->device))
        part_add_device(node, PART_NIC, finding->device)->down = true;
}

void table_add_findings(struct table *table)
{
    for (; table->findings_entered < table->result->findings.count; table->findings_entered++) {
        const struct finding *finding = &table->result->findings.at[table->findings_entered];
        if (finding->node && finding->status == STATUS_FAIL)
            add_failed_part(table, finding);
        *PUSH(&table_part_of(table, finding)->findings) = (int64_t)table->findings_entered;
        struct part *node = table_node(table, finding->node);
        if (node && finding->status >= STATUS_INCOMPLETE)
            node->excused = true;
    }
}

int table_check(const struct table *table, const char *name)
{
    int check = check_named(name);
    const struct check_result *listed = check < 0 ? result_check(table->result, name) : NULL;
    return listed ? check_count + (int)(listed - table->result->checks.at) : check;
}

struct cell table_cell(const struct table *table, const struct part *part, int check)
{
    struct cell cell = {.status = STATUS_SKIP};
    EACH (entry, &part->entries) {
        if (entry->test->check == check) {
            cell.status = MAX(cell.status, entry->status);
            cell.missed |= entry->status == STATUS_SKIP;
        }
    }
    EACH (index, &part->findings) {
        const struct finding *finding = &table->result->findings.at[*index];
        if (finding->status > STATUS_PASS && table_check(table, finding->check) == check &&
            (!cell.finding || finding->status > cell.finding->status))
            cell.finding = finding;
    }
    cell.status = MAX(cell.status, cell.finding ? cell.finding->status : STATUS_SKIP);
    return cell;
}

bool cell_passed(struct cell cell)
{
    return !cell.missed && (cell.status == STATUS_PASS || cell.status == STATUS_WARN);
}

char *part_label(const struct part *part)
{
    return part->kind == PART_CLUSTER ? xstrdup("the cluster") : part_name(part->node, part->name);
}
