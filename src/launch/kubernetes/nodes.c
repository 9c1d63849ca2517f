/* Which of a cluster's nodes a run is for, and how much of each resource a whole one has. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/regex.h"
#include "launch/kubernetes/kube.h"
#include "launch/launcher.h"

#define PRODUCT_LABEL "nvidia.com/gpu.product"

/* A plugin that offers more of a fabric's resource counts shares or virtual functions, as many as it was told to. */
enum { MOST_NICS = 32 };

static const char *name_of(const json_t *node)
{
    const char *name = tree_text(node, "metadata.name");
    return name ? name : "";
}

static const char *label_of(const json_t *node, const char *key)
{
    return json_get_text(tree_at(node, "metadata.labels"), key);
}

/* k3s and RKE2 give every node their own name for a type. */
static const char *type_of(const json_t *node)
{
    const char *type = label_of(node, TYPE_LABEL);
    return streq(type, "k3s") || streq(type, "rke2") ? NULL : type;
}

bool node_has_label(const json_t *node, const char *pattern)
{
    struct error ignored; /* it was checked when it was read */
    struct regex *regex = regex_create(pattern, &ignored);
    bool found = false;
    const char *key;
    json_t *value;
    json_object_foreach (tree_at(node, "metadata.labels"), key, value) {
        AUTO_FREE char *pair = xformat("%s=%s", key, json_is_string(value) ? json_string_value(value) : "");
        found = found || (regex && regex_find(regex, pair));
    }
    regex_destroy(regex);
    return found;
}

/* Kubernetes writes 1,000 devices as "1k", and memory as "5282Mi". */
static int64_t quantity(const char *text)
{
    char *unit = NULL;
    double number = text ? strtod(text, &unit) : 0;
    const char *prefix = unit && *unit ? strchr("KMGT", *unit == 'k' ? 'K' : *unit) : NULL;
    for (size_t power = prefix ? 5 - strlen(prefix) : 0; power; power--)
        number *= unit[1] == 'i' ? 1024 : 1000;
    return number > 0 && number < 1e18 ? (int64_t)number : 0;
}

int64_t node_allocatable(const json_t *node, const char *resource)
{
    return quantity(json_get_text(tree_at(node, "status.allocatable"), resource));
}

static int64_t capacity_of(const json_t *node, const char *resource)
{
    return quantity(json_get_text(tree_at(node, "status.capacity"), resource));
}

/* By its labels too, since a node whose device plugin is down must not go unnoticed. */
static bool shows_gpus(const json_t *node)
{
    return capacity_of(node, GPU_RESOURCE) > 0 ||
           node_has_label(node, "^(nvidia\\.com/gpu\\.(present=true|product=)|(\\S+[/-])?accelerator=nvidia|"
                                "nebius\\.com/gpu=true)");
}

static bool is_selected(const json_t *node, const string_list *selector)
{
    EACH (pair, selector) {
        AUTO_FREE char *key = xstrndup(*pair, strcspn(*pair, "="));
        if (!streq(label_of(node, key), *pair + strlen(key) + 1))
            return false;
    }
    return true;
}

static bool is_only_for_control(const json_t *node)
{
    const json_t *taints = tree_at(node, "spec.taints");
    return tree_find(taints, "key", "node-role.kubernetes.io/control-plane") ||
           tree_find(taints, "key", "node-role.kubernetes.io/master");
}

/* Those with GPUs and their like; in a cluster with none, the workers. */
static json_t *worth_testing(const json_t *nodes, bool *with_gpus)
{
    AUTO_JSON *types = json_object(), *shown = json_object();
    json_t *node, *chosen = json_array();
    EACH_JSON (node, nodes) {
        if (!shows_gpus(node))
            continue;
        json_object_set(shown, name_of(node), node);
        if (type_of(node))
            json_object_set(types, type_of(node), node);
    }
    *with_gpus = json_object_size(shown);
    EACH_JSON (node, nodes)
        if (*with_gpus
                ? json_object_get(shown, name_of(node)) || (type_of(node) && json_object_get(types, type_of(node)))
                : !is_only_for_control(node))
            json_array_append(chosen, node);
    return chosen;
}

static bool are_of_one_kind(const json_t *nodes, const char *key, struct error *err)
{
    AUTO_JSON *kinds = json_object();
    AUTO_TEXT choices = {0};
    const char *kind;
    json_t *node, *count;
    EACH_JSON (node, nodes)
        if (label_of(node, key))
            json_count_up(kinds, label_of(node, key), 1);
    json_object_foreach (kinds, kind, count)
        text_add_item(&choices, ", ", "--node-selector %s=%s (%d node%s)", key, kind, (int)json_integer_value(count),
                      plural(json_integer_value(count)));
    return json_object_size(kinds) < 2 ||
           FAIL(err, "the nodes are of more than one kind; choose with %s", choices.data);
}

static void keep_available(struct kube *kube, const json_t *nodes)
{
    json_t *node;
    EACH_JSON (node, nodes) {
        const json_t *ready = tree_find(tree_at(node, "status.conditions"), "type", "Ready");
        const char *why = json_get_text(ready, "message");
        bool cordoned = json_is_true(tree_at(node, "spec.unschedulable"));
        if (!cordoned && streq(json_get_text(ready, "status"), "True"))
            json_array_append(kube->nodes, node);
        else if (kube->exact && cordoned)
            kube_obstacle(kube, "node-unavailable", name_of(node), "it is cordoned");
        else if (kube->exact)
            kube_obstacle(kube, "node-unavailable", name_of(node), "it is not Ready: %s",
                          why ? why : "no reason given");
    }
}

static bool named_hosts(const struct plan *plan, const string_list *excluded, string_list *hosts, struct error *err)
{
    AUTO(strings_free) string_list named = {0};
    if (!launcher_named_hosts(plan, &named, err))
        return false;
    EACH (host, &named)
        if (!strings_have(excluded, *host))
            strings_add(hosts, *host);
    return !named.count || ((hosts->count || FAIL(err, "--exclude leaves none of the hosts")) &&
                            launcher_take_first(plan, hosts, "hosts that were named", err));
}

bool kube_choose_nodes(struct kube *kube, const json_t *all, struct error *err)
{
    const struct plan *plan = &kube->request->plan;
    AUTO(strings_free) string_list excluded = {0}, hosts = {0};
    if ((plan->slurm.exclude && !hostlist_expand(plan->slurm.exclude, &excluded, err)) ||
        !named_hosts(plan, &excluded, &hosts, err))
        return false;
    kube->exact = hosts.count || plan_node_count(plan) == ALL_NODES;
    if (!all) {
        EACH (host, &hosts)
            strings_add(&kube->allowed, *host);
        return hosts.count || !kube->exact || FAIL(err, "--nodes all needs the cluster's list of nodes; give a number");
    }
    AUTO_JSON *by_name = json_object(), *selected = json_array();
    json_t *node;
    EACH_JSON (node, all) {
        json_object_set(by_name, name_of(node), node);
        if (!hosts.count && !strings_have(&excluded, name_of(node)) &&
            is_selected(node, &plan->kubernetes.node_selector))
            json_array_append(selected, node);
    }
    EACH (host, &hosts)
        if (json_array_append(selected, json_object_get(by_name, *host)) != 0)
            return FAIL(err, "the cluster has no node %s; `kubectl get nodes` lists their names", *host);
    bool with_gpus;
    AUTO_JSON *worthy = worth_testing(selected, &with_gpus);
    const json_t *wanted = hosts.count ? selected : worthy;
    if (kube->exact && !json_array_size(wanted))
        return FAIL(err, "no node of the cluster is left to test, by --node-selector and --exclude");
    keep_available(kube, wanted);
    if (with_gpus)
        json_object_set_new(kube->limits, GPU_RESOURCE, json_integer(0));
    return !with_gpus ||
           (are_of_one_kind(kube->nodes, TYPE_LABEL, err) && are_of_one_kind(kube->nodes, PRODUCT_LABEL, err));
}

/* What a node must have of a resource. */
static int64_t due_of(const struct kube *kube, const char *resource)
{
    int64_t most = 0, least = INT64_MAX;
    json_t *node;
    EACH_JSON (node, kube->nodes) {
        int64_t count = node_allocatable(node, resource);
        most = MAX(most, count);
        least = count ? MIN(least, count) : least;
    }
    return most > MOST_NICS && !streq(resource, GPU_RESOURCE) ? least : most;
}

bool kube_ask_for_all(struct kube *kube, const char *resource, const char *cause, struct error *err)
{
    int64_t most = due_of(kube, resource), whole = 0, having = 0;
    const char *example = NULL;
    json_t *node;
    EACH_JSON (node, kube->nodes) {
        having += node_allocatable(node, resource) > 0;
        whole += node_allocatable(node, resource) == most;
        example = !example && node_allocatable(node, resource) == most ? name_of(node) : example;
    }
    json_object_set_new(kube->limits, resource, json_integer(most));
    AUTO_JSON *all = kube->nodes;
    kube->nodes = json_array();
    EACH_JSON (node, all) {
        int64_t count = node_allocatable(node, resource);
        if (count >= most) {
            json_array_append(kube->nodes, node);
            continue;
        }
        /* It may have been built that way, or the few that have more may be the odd ones. */
        if (count && capacity_of(node, resource) < most && (type_of(node) ? 2 * whole < having : 2 * whole <= having))
            return FAIL(err,
                        "the nodes are of more than one kind: %s has %" PRId64 " of %s, and %s has %" PRId64
                        "; choose with --node-selector or --hosts, or say how many with --devices %s=N",
                        example, most, resource, name_of(node), count, resource);
        if (kube->exact)
            kube_obstacle(kube, count ? cause : "device-plugin-missing", name_of(node),
                          "Kubernetes can allocate %" PRId64 " of %s on it, and %" PRId64 " on %s", count, resource,
                          most, example);
        else
            kube_note(kube, "%s is passed over: it has %" PRId64 " of %s, and others %" PRId64, name_of(node), count,
                      resource, most);
    }
    return true;
}

bool kube_count_pods(struct kube *kube, struct error *err)
{
    const struct plan *plan = &kube->request->plan;
    json_t *node;
    /* A pod that asks for GPUs finds its nodes by that, and may get ones that an autoscaler has yet to add. */
    if (kube->exact || json_get_int(kube->limits, GPU_RESOURCE) <= 0)
        EACH_JSON (node, kube->nodes)
            strings_add(&kube->allowed, name_of(node));
    kube->pods = kube->exact ? (int64_t)kube->allowed.count : plan_node_count(plan);
    const struct obstacle *first = plan->kubernetes.obstacles.at;
    return kube->pods > 0 || !kube->rendered ||
           FAIL(err, "none of the nodes is available. %s: %s", first ? first->node : "", first ? first->detail : "");
}
