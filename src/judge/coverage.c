/* Sorting every node, GPU and NIC of the table into good, bad, undecided and untested. */
#include "base/hostlist.h"
#include "base/text.h"
#include "judge/findings.h"
#include "judge/table.h"

/* From the least grave to the gravest. */
enum standing { UNTESTED, GOOD, UNDECIDED, BAD };

static enum standing standing_of_entry(const struct entry *entry)
{
    if (entry->load == LOAD_NONE || entry->status == STATUS_SKIP)
        return UNTESTED;
    return entry->status <= STATUS_WARN ? GOOD : entry->at_fault ? BAD : UNDECIDED;
}

/* Of a node, those of its devices too. */
static int worst_finding(const struct table *table, const struct part *part)
{
    int worst = STATUS_PASS;
    EACH (index, &part->findings)
        worst = MAX(worst, table->result->findings.at[*index].status);
    EACH (device, &part->parts) {
        int of_device = worst_finding(table, device);
        worst = MAX(worst, of_device);
    }
    return worst;
}

static void sort_part(const struct table *table, const struct part *part, struct parts *parts)
{
    enum standing standing = UNTESTED;
    bool tested = false;
    EACH (entry, &part->entries) {
        standing = MAX(standing, standing_of_entry(entry));
        tested |= entry->load == LOAD_CARRIED;
    }
    int worst = worst_finding(table, part);
    if (worst == STATUS_FAIL)
        standing = BAD;
    else if ((standing == GOOD && worst == STATUS_INCOMPLETE) || (standing == UNTESTED && tested))
        standing = UNDECIDED;
    string_list *lists[] = {&parts->untested, &parts->good, &parts->undecided, &parts->bad};
    *PUSH(lists[standing]) = part->name ? xformat("%s/%s", part->node, part->name) : xstrdup(part->node);
    parts->tested += tested;
    parts->total++;
}

static void clear_parts(struct parts *parts)
{
    string_list *lists[] = {&parts->untested, &parts->good, &parts->undecided, &parts->bad};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strings_free(lists[i]);
    parts->total = parts->tested = 0;
}

/* Parts that were ordered and never came, or that no driver shows, have no name. */
static void count_unnamed_parts(const struct result *result, struct coverage *coverage)
{
    const struct expect *order = &result->request.plan.expect;
    int64_t gpus = 0;
    EACH (node, &result->nodes)
        gpus += MAX((int64_t)MAX(node->gpus.count, node->pci_gpus.count), order->machine.gpus);
    coverage->nodes.total = MAX(coverage->nodes.total, MAX(order->nodes, plan_node_count(&result->request.plan)));
    coverage->gpus.total = MAX(coverage->gpus.total, gpus);
    coverage->nics.total = MAX(coverage->nics.total, order->machine.nics * coverage->nodes.total);
    /* A log tells what it used, and not what else is there. */
    if (result->request.command == COMMAND_ANALYZE) {
        coverage->nodes.total = order->nodes;
        coverage->nics.total =
            order->nodes > 0 && order->machine.nics > 0 ? order->nodes * order->machine.nics : UNKNOWN;
        coverage->gpus.total =
            order->nodes > 0 && order->machine.gpus > 0 ? order->nodes * order->machine.gpus : UNKNOWN;
    }
}

void table_cover(struct table *table, struct result *result)
{
    struct coverage *coverage = &result->coverage;
    table_add_findings(table);
    clear_parts(&coverage->nodes);
    clear_parts(&coverage->gpus);
    clear_parts(&coverage->nics);
    EACH (node, &table->cluster.parts) {
        sort_part(table, node, &coverage->nodes);
        EACH (device, &node->parts)
            sort_part(table, device, device->kind == PART_GPU ? &coverage->gpus : &coverage->nics);
    }
    count_unnamed_parts(result, coverage);
}

static void gather_unread(json_t *by_words, const string_list *unread, const char *node)
{
    EACH (words, unread) {
        if (!json_object_get(by_words, *words))
            json_object_set_new(by_words, *words, json_object());
        json_object_set_new(json_object_get(by_words, *words), node, json_true());
    }
}

/* What lacks root on one node lacks it on all. */
static void note_unread_health(struct result *result)
{
    AUTO_JSON *by_words = json_object();
    EACH (node, &result->nodes)
        gather_unread(by_words, &node->health.unread, node->name);
    EACH (test, &result->gpus)
        gather_unread(by_words, &test->sensors.unread, test->node);
    const char *words;
    json_t *names;
    json_object_foreach (by_words, words, names) {
        AUTO(strings_free) string_list nodes = {0};
        const char *name;
        json_t *present;
        json_object_foreach (names, name, present)
            strings_add(&nodes, name);
        AUTO_FREE char *hosts = hostlist_compress(&nodes);
        *PUSH(&result->coverage.unread) = xformat("%s: %s", hosts, words);
    }
}

void judge_list_unread(struct judge *judge)
{
    struct result *result = judge->result;
    EACH (node, &result->nodes)
        EACH (unread, &node->unread)
            *PUSH(&result->coverage.unread) = xformat("%s: %s", node->name, *unread);
    note_unread_health(result);
    EACH (path, &judge->facts->logs.passed_over)
        *PUSH(&result->coverage.unread) = xformat("%s: it is no log of NCCL, PyTorch, a launcher or the kernel", *path);
}
