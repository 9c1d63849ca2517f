/* Which platform a cluster is, and what that makes of a pod there: its devices, its networks and its sidecar. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/regex.h"
#include "base/units.h"
#include "launch/kubernetes/kube.h"

#define RESOURCE_NOTE "k8s.v1.cni.cncf.io/resourceName"

enum { USUAL_GPUS = 8 };
enum fit { FIT_NONE, FIT_WEAK, FIT_STRONG };

static void add_resources(const json_t *node, const char *pattern, string_list *names)
{
    const char *name;
    json_t *value;
    json_object_foreach (tree_at(node, "status.allocatable"), name, value)
        if (node_allocatable(node, name) > 0 && !strings_have(names, name) && regex_matches(pattern, name))
            strings_add(names, name);
}

static enum fit fit_of(const struct platform *platform, const json_t *node)
{
    enum fit best = FIT_NONE;
    EACH (sign, &platform->kubernetes.detect) {
        AUTO(strings_free) string_list resources = {0};
        if (sign->resource)
            add_resources(node, sign->resource, &resources);
        if ((!sign->provider || regex_matches(sign->provider, tree_text(node, "spec.providerID"))) &&
            (!sign->resource || resources.count) && (!sign->label || node_has_label(node, sign->label)))
            best = MAX(best, sign->weak ? FIT_WEAK : FIT_STRONG);
    }
    return best;
}

/* A node that fits none may only have lost its device plugin, so it has no say. */
static bool find_fitting(const struct kube *kube, const string_list *names, string_list *fitting, struct error *err)
{
    size_t count = json_array_size(kube->nodes);
    AUTO_FREE enum fit *fits = xcalloc(names->count * count + 1, sizeof *fits),
                       *best = xcalloc(count + 1, sizeof *best);
    for (size_t name = 0; name < names->count; name++) {
        AUTO(platform_free) struct platform platform = {0};
        if (!platform_load(&platform, names->at[name], err))
            return false;
        for (size_t node = 0; node < count; node++) {
            fits[name * count + node] = fit_of(&platform, json_array_get(kube->nodes, node));
            best[node] = MAX(best[node], fits[name * count + node]);
        }
    }
    for (size_t i = 0; i < names->count * count; i++)
        if (fits[i] && fits[i] == best[i % count] && !strings_have(fitting, names->at[i / count]))
            strings_add(fitting, names->at[i / count]);
    return true;
}

bool kube_detect_platform(struct kube *kube, struct error *err)
{
    AUTO(strings_free) string_list names = {0}, fitting = {0};
    AUTO_TEXT choices = {0};
    catalog_names("platforms", &names);
    if (!find_fitting(kube, &names, &fitting, err))
        return false;
    EACH (name, fitting.count ? &fitting : &names)
        text_add_item(&choices, ", ", "%s", *name);
    if (fitting.count != 1)
        return FAIL(err, "%s; choose with --platform: %s, or a profile's file",
                    fitting.count                  ? "the nodes fit more than one platform"
                    : json_array_size(kube->nodes) ? "the nodes fit no platform that is known"
                                                   : "there are no nodes at hand to tell the platform by",
                    choices.data);
    kube->request->plan.platform = xstrdup(fitting.at[0]);
    kube->request->plan.platform_detected = true;
    kube_note(kube, "the platform is %s, by what its nodes show", fitting.at[0]);
    return platform_load(&kube->request->platform, fitting.at[0], err);
}

/* How many of the nodes have a label that matches. Where none is known, the operator's selector stands for them all. */
static size_t count_labelled(const struct kube *kube, const char *pattern)
{
    size_t count = 0;
    json_t *node;
    EACH_JSON (node, kube->nodes)
        count += node_has_label(node, pattern);
    EACH (pair, &kube->request->plan.kubernetes.node_selector)
        if (!json_array_size(kube->nodes) && regex_matches(pattern, *pair))
            return 1;
    return count;
}

/* The name of an extended resource has a slash, and that of one of Kubernetes' own has no dot. */
static bool is_device_class(const char *name)
{
    return strchr(name, '.') && !strchr(name, '/');
}

static void ask_for_pairs(struct kube *kube, const string_list *pairs, struct text *words)
{
    EACH (pair, pairs) {
        AUTO_FREE char *resource = xstrndup(*pair, strcspn(*pair, "="));
        int64_t count = 0;
        parse_int(*pair + strlen(resource) + 1, &count);
        if (count || !is_device_class(resource))
            json_object_set_new(is_device_class(resource) ? kube->claims : kube->limits, resource, json_integer(count));
        kube->has_devices |= count > 0 && !streq(resource, GPU_RESOURCE) && !streq(resource, "hugepages-2Mi");
        text_add_item(words, ", ", "%" PRId64 " of %s", count, resource);
    }
}

static bool ask_for_gpus(struct kube *kube, struct error *err)
{
    const struct plan *plan = &kube->request->plan;
    const struct platform *platform = &kube->request->platform;
    int64_t usual = plan->expect.machine.gpus >= 0 ? plan->expect.machine.gpus
                    : platform->machines.count     ? platform->machines.at[0].gpus
                                                   : UNKNOWN;
    bool shown = json_object_get(kube->limits, GPU_RESOURCE), known = json_array_size(kube->nodes);
    if (plan->backend == BACKEND_HOST || plan->slurm.gpus > 0 ||
        variable_get(&plan->kubernetes.devices, GPU_RESOURCE)) {
        json_object_set_new(kube->limits, GPU_RESOURCE, json_integer(MAX(plan->slurm.gpus, 0)));
        kube->has_some_gpus = true;
        return true;
    }
    if (!known) {
        usual = usual < 0 ? USUAL_GPUS : usual;
        json_object_set_new(kube->limits, GPU_RESOURCE, json_integer(usual));
        kube_note(kube, "assumed: %" PRId64 " GPUs a node; --gpus-per-node says otherwise", usual);
        return true;
    }
    if (!kube_ask_for_all(kube, GPU_RESOURCE, "gpu-missing", err))
        return false;
    if (json_get_int(kube->limits, GPU_RESOURCE) > 0 || !(shown || usual > 0))
        return true;
    /* A pod without them would see no driver, and its node would be blamed for that. */
    json_object_set_new(kube->limits, GPU_RESOURCE, json_integer(usual > 0 ? usual : 1));
    kube_obstacle(kube, "device-plugin-missing", NULL, "GPUs are expected, and no node has any " GPU_RESOURCE);
    return true;
}

static bool operator_names_devices(const struct kube *kube)
{
    const string_list *given = &kube->request->plan.kubernetes.devices;
    int others = (variable_get(given, GPU_RESOURCE) != NULL) + (variable_get(given, "hugepages-2Mi") != NULL);
    return given->count > (size_t)others;
}

static void claim_devices(struct kube *kube)
{
    const struct device_class *class = &kube->request->platform.kubernetes.device_class;
    if (!class->name || operator_names_devices(kube) || kube->request->plan.kubernetes.networks.count)
        return;
    if (!class->label || count_labelled(kube, class->label)) {
        json_object_set_new(kube->claims, class->name, json_null());
        kube->has_devices = true;
    } else if (!json_array_size(kube->nodes)) {
        kube_note(kube, "assumed: the nodes have no devices of the class %s; --devices %s=N claims them", class->name,
                  class->name);
    }
}

static bool ask_for_devices(struct kube *kube, struct error *err)
{
    const struct platform *platform = &kube->request->platform;
    const struct pod_profile *profile = &platform->kubernetes;
    AUTO(strings_free) string_list resources = {0};
    AUTO_TEXT words = {0};
    json_t *node;
    claim_devices(kube);
    if (operator_names_devices(kube) || json_object_size(kube->claims) || !profile->devices.count)
        return true;
    if (!json_array_size(kube->nodes)) {
        ask_for_pairs(kube, &profile->usual_devices, &words);
        kube_note(kube, "assumed: %s a node; --devices says otherwise", words.length ? words.data : "no RDMA resource");
        return true;
    }
    for (size_t i = 0; i < profile->devices.count && !resources.count; i++)
        EACH_JSON (node, kube->nodes)
            add_resources(node, profile->devices.at[i], &resources);
    EACH (resource, &resources)
        if (!kube_ask_for_all(kube, *resource, "nic-missing", err))
            return false;
    kube->has_devices = resources.count;
    if (!resources.count && profile->device_plugin)
        kube_obstacle(kube, "device-plugin-missing", NULL,
                      "no node has a device of %s's fabric to allocate, so %s is missing and NCCL will use TCP",
                      platform->name, profile->device_plugin);
    else if (!resources.count && !profile->pod_without_devices)
        kube_note(kube, "no node has an RDMA resource, so the pods ask for none; --devices names one");
    return true;
}

static void ask_for_hugepages(struct kube *kube)
{
    int64_t bytes = kube->request->platform.kubernetes.hugepages_bytes;
    json_t *node;
    EACH_JSON (node, kube->nodes)
        bytes = MIN(bytes, node_allocatable(node, "hugepages-2Mi"));
    if (bytes < 2 * MIB || variable_get(&kube->request->plan.kubernetes.devices, "hugepages-2Mi"))
        return;
    int64_t mib = bytes / (2 * MIB) * 2;
    json_object_set_new(kube->limits, "hugepages-2Mi", json_sprintf("%" PRId64 "Mi", mib));
    if (!json_array_size(kube->nodes))
        kube_note(kube, "assumed: %" PRId64 " MiB of huge pages a node; --devices hugepages-2Mi=0 asks for none", mib);
}

/* Null where they can't be known, and empty where the cluster has no such kind. */
static json_t *list_networks(struct kube *kube, const char *kind)
{
    struct error err;
    json_t *found = kube->offline ? NULL : kubectl_list(&kube->kubectl, kind, NULL, &err);
    if (!found && !kube->offline && kubectl_found_none(&err))
        return json_array();
    if (!found && !kube->offline)
        kube_note(kube, "the networks can't be listed: %s", err.message);
    return found;
}

/* False if neither the operator nor the cluster says. */
static bool given_or_usual_networks(struct kube *kube, const json_t *found, string_list *names)
{
    const string_list *given = &kube->request->plan.kubernetes.networks;
    AUTO_TEXT words = {0};
    if (found && !given->count)
        return false;
    EACH (name, given->count ? given : &kube->request->platform.kubernetes.networks.usual) {
        strings_add(names, *name);
        text_add_item(&words, ",", "%s", *name);
    }
    if (!given->count)
        kube_note(kube, "assumed: the networks %s; --networks says otherwise", text_string(&words));
    return true;
}

static bool find_gke_networks(const struct platform *platform, const json_t *found, string_list *names,
                              struct error *err)
{
    const struct pod_networks *networks = &platform->kubernetes.networks;
    AUTO_TEXT all = {0};
    json_t *network;
    /* By their names, and else by being the only ones that are given to a pod whole. */
    for (int by_type = 0; by_type < 2 && names->count != networks->usual.count; by_type++) {
        strings_free(names);
        EACH_JSON (network, found) {
            const char *name = tree_text(network, "metadata.name");
            if (by_type ? streq(tree_text(network, "spec.type"), "Device")
                        : networks->match && regex_matches(networks->match, name))
                strings_add(names, name);
            if (by_type)
                text_add_item(&all, ", ", "%s", name);
        }
    }
    strings_sort(names);
    if (names->count == networks->usual.count)
        return true;
    AUTO(strings_free) string_list platforms = {0};
    AUTO_FREE char *on_host = xformat("%s-host", platform->name);
    AUTO_TEXT other_way = {0};
    catalog_names("platforms", &platforms);
    if (strings_have(&platforms, on_host))
        text_add(&other_way, ", or use --platform %s", on_host);
    if (platform->kubernetes.device_class.name)
        text_add(&other_way, ", or claim the NICs with --devices %s=%zu", platform->kubernetes.device_class.name,
                 networks->usual.count);
    return FAIL(err,
                "%s needs the %zu Networks of the GPUs' NICs, and the cluster has %s; name them in order with "
                "--networks%s",
                platform->name, networks->usual.count, all.length ? all.data : "none", text_string(&other_way));
}

static bool attach_gke(struct kube *kube, struct error *err)
{
    const struct platform *platform = &kube->request->platform;
    AUTO(strings_free) string_list names = {0};
    AUTO_JSON *found = list_networks(kube, "networks.networking.gke.io");
    if (!given_or_usual_networks(kube, found, &names) && !find_gke_networks(platform, found, &names, err))
        return false;
    AUTO_JSON *interfaces = json_pack("[{ss ss}]", "interfaceName", "eth0", "network", "default");
    int64_t number = MAX(platform->kubernetes.networks.first, 1);
    EACH (name, &names)
        json_array_append_new(interfaces, json_pack("{so so}", "interfaceName", json_sprintf("eth%" PRId64, number++),
                                                    "network", json_text(*name)));
    AUTO_FREE char *text = json_dumps(interfaces, JSON_COMPACT);
    json_object_set_new(kube->annotations, "networking.gke.io/default-interface", json_string("eth0"));
    json_object_set_new(kube->annotations, "networking.gke.io/interfaces", json_string(text));
    return true;
}

static const char *resource_of(const json_t *attachment)
{
    return json_get_text(tree_at(attachment, "metadata.annotations"), RESOURCE_NOTE);
}

static bool attach_sriov(struct kube *kube, struct error *err)
{
    struct platform *platform = &kube->request->platform;
    const char *match = platform->kubernetes.networks.match;
    AUTO(strings_free) string_list names = {0};
    AUTO_JSON *found = list_networks(kube, "network-attachment-definitions.k8s.cni.cncf.io"), *by_name = json_object();
    AUTO_TEXT list = {0};
    bool settled = given_or_usual_networks(kube, found, &names);
    json_t *attachment;
    EACH_JSON (attachment, found) {
        const char *name = tree_text(attachment, "metadata.name");
        json_object_set(by_name, name, attachment);
        if (!settled && resource_of(attachment) && (!match || regex_matches(match, name)))
            strings_add(&names, name);
    }
    if (!names.count)
        return FAIL(err,
                    "%s needs SR-IOV attachments, and the namespace %s has no NetworkAttachmentDefinition that names a "
                    "resource; make an SriovNetwork for it, or choose another --namespace",
                    platform->name, kube->kubectl.namespace_name);
    if (!settled)
        strings_sort(&names);
    strings_free(&platform->interfaces);
    EACH (name, &names) {
        const char *resource = resource_of(json_object_get(by_name, *name));
        if (found && !strchr(*name, '/') && !json_object_get(by_name, *name))
            return FAIL(err, "--networks: the namespace %s has no attachment %s", kube->kubectl.namespace_name, *name);
        if (resource)
            json_count_up(kube->limits, resource, 1);
        else if (!kube->request->plan.kubernetes.devices.count)
            kube_note(kube, "assumed: the cluster adds the resource of %s to a pod; --devices names it", *name);
        text_add_item(&list, ",", "%s", *name);
        AUTO_FREE char *interface = xformat("net%zu", platform->interfaces.count + 1);
        strings_add(&platform->interfaces, interface);
    }
    kube->has_devices = true;
    json_object_set_new(kube->annotations, "k8s.v1.cni.cncf.io/networks", json_text(list.data));
    return true;
}

/* The tag of the plugin's image in the DaemonSet that installs it, for the caller to free. */
static char *installed_plugin(const struct kube *kube, const char *plugin)
{
    struct error ignored;
    AUTO_JSON *sets =
        kube->offline ? NULL : kubectl_list(&kube->kubectl, "daemonsets", "--namespace=kube-system", &ignored);
    AUTO_FREE char *text = sets ? json_dumps(sets, JSON_COMPACT) : NULL, *opening = xformat("/%s:", plugin);
    const char *tag = text ? strstr(text, opening) : NULL;
    return tag ? xstrndup(tag + strlen(opening), strcspn(tag + strlen(opening), "\"\\@")) : NULL;
}

static bool choose_sidecar(struct kube *kube, struct error *err)
{
    const struct sidecar *sidecar = &kube->request->platform.kubernetes.sidecar;
    const char *given = kube->request->plan.kubernetes.sidecar_image;
    if (!sidecar->container || !sidecar->versions.count)
        return !given || FAIL(err, "--sidecar-image: the platform %s has no sidecar", kube->request->platform.name);
    AUTO_FREE char *plugin = given ? NULL : installed_plugin(kube, sidecar->plugin);
    const char *version = plugin ? variable_get(&sidecar->versions, plugin) : strchr(sidecar->versions.at[0], '=') + 1;
    if (!version)
        return FAIL(err,
                    "the nodes have %s %s, and the version of %s that goes with it is not known; give it with "
                    "--sidecar-image",
                    sidecar->plugin, plugin, sidecar->image);
    kube->sidecar_image = given ? xstrdup(given) : xformat("%s:%s", sidecar->image, version);
    if (!given && !plugin)
        kube_note(kube, "assumed: the sidecar %s, which must match the nodes' plugin; --sidecar-image says otherwise",
                  kube->sidecar_image);
    return true;
}

static void choose_topology_file(struct kube *kube)
{
    const struct pod_profile *profile = &kube->request->platform.kubernetes;
    size_t nodes = json_array_size(kube->nodes);
    EACH (file, &profile->topology_files)
        if (!kube->topology_xml && (!file->label || count_labelled(kube, file->label) == MAX(nodes, 1)))
            kube->topology_xml = file->xml;
    if (kube->topology_xml || !profile->topology_files.count)
        return;
    if (nodes || variable_get(&kube->request->plan.kubernetes.node_selector, TYPE_LABEL)) {
        kube_note(kube, "the profile has no topology file for these machines, so NCCL gets none");
        return;
    }
    kube->topology_xml = profile->topology_files.at[0].xml;
    kube_note(kube, "assumed: the profile's first topology file is for these machines; --node-selector " TYPE_LABEL
                    "=TYPE chooses by their type, and --env NCCL_TOPO_FILE=PATH names a file of your own");
}

bool kube_wire_platform(struct kube *kube, struct error *err)
{
    const struct request *request = kube->request;
    int networks = request->platform.kubernetes.networks.kind;
    if (networks == UNKNOWN && request->plan.kubernetes.networks.count)
        return FAIL(err, "--networks: the platform %s attaches none", request->platform.name);
    if (!ask_for_gpus(kube, err) || !ask_for_devices(kube, err) || !choose_sidecar(kube, err))
        return false;
    /* NICs that are claimed come with their interfaces. */
    bool claimed = json_object_size(kube->claims);
    EACH (device, &request->plan.kubernetes.devices) {
        AUTO_FREE char *name = xstrndup(*device, strcspn(*device, "="));
        claimed |= is_device_class(name) && !streq(*device + strlen(name), "=0");
    }
    if (claimed && !request->plan.kubernetes.networks.count)
        networks = UNKNOWN;
    if ((networks == NETWORKS_GKE && !attach_gke(kube, err)) ||
        (networks == NETWORKS_SRIOV && !attach_sriov(kube, err)))
        return false;
    AUTO_TEXT ignored = {0};
    ask_for_pairs(kube, &request->plan.kubernetes.devices, &ignored);
    ask_for_hugepages(kube);
    choose_topology_file(kube);
    const char *resource;
    json_t *count;
    void *next;
    json_object_foreach_safe(kube->limits, next, resource,
                             count) if (json_is_integer(count) && !json_integer_value(count))
        json_object_del(kube->limits, resource);
    return true;
}
