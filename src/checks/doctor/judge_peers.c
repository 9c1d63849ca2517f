/* The odd one out among the nodes, and versions other than those ordered. hello has counted the GPUs and NICs. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "checks/doctor/judge.h"

/* Each returns a node's value for the caller to free, or NULL if it is not known. */
typedef char *trait_reader(const struct inventory *node);

static char *joined(string_list *values)
{
    struct text text = {0};
    strings_sort(values);
    EACH (value, values)
        if (value == values->at || !streq(value[-1], *value))
            text_add_item(&text, " and ", "%s", *value);
    strings_free(values);
    return text.data;
}

static char *driver_of(const struct inventory *node)
{
    return xstrdup(node->driver);
}

static char *nccl_of(const struct inventory *node)
{
    return node->nccl_version > 0 ? nccl_version_text(node->nccl_version) : NULL;
}

static char *kernel_of(const struct inventory *node)
{
    return xstrdup(node->health.kernel);
}

static char *vbios_of(const struct inventory *node)
{
    string_list values = {0};
    EACH (gpu, &node->health.gpus)
        if (gpu->vbios)
            strings_add(&values, gpu->vbios);
    return joined(&values);
}

static char *of_nics(const struct inventory *node, bool mtu)
{
    AUTO(list_free) nic_list nics = {0};
    string_list values = {0};
    compute_nics(node, &nics);
    EACH (nic, &nics)
        if ((*nic)->up && (mtu ? (*nic)->mtu > 0 : (*nic)->firmware != NULL))
            *PUSH(&values) = mtu ? xformat("%" PRId64, (*nic)->mtu) : xstrdup((*nic)->firmware);
    return joined(&values);
}

static char *firmware_of(const struct inventory *node)
{
    return of_nics(node, false);
}

static char *mtu_of(const struct inventory *node)
{
    return of_nics(node, true);
}

/* Without those that rightly differ from node to node. */
static char *settings_of(const struct inventory *node)
{
    static const char *const local[] = {"HCA",   "IFNAME",    "HOSTID", "DEBUG", "_FILE", "CTRL_DEV",
                                        "_ADDR", "GID_INDEX", "_ID",    "_UUID", NULL};
    string_list values = {0};
    EACH (setting, &node->health.settings)
        if (setting == health_setting(&node->health, setting->name) && !contains_any(setting->name, local))
            *PUSH(&values) = xformat("%s=%s", setting->name, setting->value);
    return values.count ? joined(&values) : xstrdup("none");
}

static void judge_disputed(struct judge *judge, const char *cause, const char *what, const string_list *values)
{
    AUTO_JSON *seen = json_object();
    AUTO_TEXT text = {0};
    EACH (value, values) {
        AUTO(strings_free) string_list nodes = {0};
        if (!*value || json_count_up(seen, *value, 1) || json_object_size(seen) > 4)
            continue;
        EACH (other, values)
            if (streq(*other, *value))
                strings_add(&nodes, judge->facts->nodes.at[other - values->at].name);
        AUTO_FREE char *hosts = hostlist_compress(&nodes);
        text_add_item(&text, "; ", "%.300s on %.200s", *value, hosts);
    }
    finding_add(judge, cause, NULL, NULL, "the nodes differ in their %s, and no one value is the usual: %s", what,
                text_string(&text));
}

static void judge_trait(struct judge *judge, const char *cause, const char *what, trait_reader *read,
                        const char *ordered)
{
    AUTO(strings_free) string_list values = {0};
    AUTO_JSON *counts = json_object();
    const char *usual = NULL;
    int64_t known = 0;
    EACH (node, &judge->facts->nodes) {
        const char *value = *PUSH(&values) = node->health.examined ? read(node) : NULL;
        if (ordered && node->health.examined && !streq(value, ordered))
            finding_add(judge, value ? "version-wrong" : "coverage-short", node->name, NULL,
                        "its %s is %s, and the plan expects %s", what, value ? value : "unknown", ordered);
        if (!value)
            continue;
        known++;
        json_count_up(counts, value, 1);
        usual = !usual || json_get_int(counts, value) > json_get_int(counts, usual) ? value : usual;
    }
    if (ordered || json_object_size(counts) < 2)
        return;
    if (2 * json_get_int(counts, usual) <= known) {
        judge_disputed(judge, cause, what, &values);
        return;
    }
    EACH (value, &values)
        if (*value && !streq(*value, usual))
            finding_add(judge, cause, judge->facts->nodes.at[value - values.at].name, NULL,
                        "for its %s it has %.600s, where %" PRId64 " of %" PRId64 " nodes have %.600s", what, *value,
                        json_get_int(counts, usual), known, usual);
}

void judge_peers(struct judge *judge)
{
    const struct expect *order = &judge->facts->request.plan.expect;
    judge_trait(judge, "node-differs", "driver", driver_of, order->driver);
    judge_trait(judge, "nccl-version-mismatch", "NCCL", nccl_of, NULL);
    judge_trait(judge, "node-differs", "NIC firmware", firmware_of, order->firmware);
    judge_trait(judge, "node-differs", "VBIOS", vbios_of, NULL);
    if (!judge->facts->links.ports.count) /* `links` compares the MTUs on each rail, and names the NIC */
        judge_trait(judge, "node-differs", "MTU", mtu_of, NULL);
    judge_trait(judge, "node-differs", "kernel", kernel_of, NULL);
    judge_trait(judge, "node-differs", "settings of NCCL and libfabric", settings_of, NULL);
}
