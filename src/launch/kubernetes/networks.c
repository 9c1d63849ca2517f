/* Attaching extra networks to the pods: GKE's Networks, or SR-IOV attachments. */
#include <inttypes.h>
#include <string.h>

#include "base/regex.h"
#include "launch/kubernetes/kubernetes.h"

#define RESOURCE_ANNOTATION "k8s.v1.cni.cncf.io/resourceName"

/* NULL if they cannot be listed. Empty if the cluster does not have that kind. */
static json_t *list_networks(struct kube_run *run, const char *kind)
{
    struct error err;
    json_t *found = run->offline ? NULL : kubectl_list(&run->kubectl, kind, NULL, &err);
    if (!found && !run->offline && kubectl_is_not_found(&err))
        return json_array();
    if (!found && !run->offline)
        kube_note(run, "cannot list the cluster's networks: %s", err.message);
    return found;
}

/* Takes the names from --networks or, if the cluster's networks could not be listed, from the platform's defaults.
 * Returns false if the caller must choose them from `found`. */
static bool given_or_default_networks(struct kube_run *run, const json_t *found, string_list *names)
{
    const string_list *given = &run->request->plan.kubernetes.networks;
    AUTO_TEXT words = {0};
    if (found && !given->count)
        return false;
    EACH (name, given->count ? given : &run->request->platform.kubernetes.networks.usual) {
        strings_add(names, *name);
        text_add_item(&words, ",", "%s", *name);
    }
    if (!given->count)
        kube_note(run, "assumed: the networks are %s; set --networks to change that", text_string(&words));
    return true;
}

static bool find_gke_networks(const struct platform *platform, const json_t *found, string_list *names,
                              struct error *err)
{
    const struct pod_networks *networks = &platform->kubernetes.networks;
    AUTO_TEXT all = {0};
    json_t *network;
    /* Try their names first. If that fails, take the networks of the type Device, which give a pod a whole NIC. */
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
                "%s needs the %zu Networks of the GPUs' NICs, but the cluster has %s. Name them in order with "
                "--networks%s",
                platform->name, networks->usual.count, all.length ? all.data : "none", text_string(&other_way));
}

static bool attach_gke(struct kube_run *run, struct error *err)
{
    const struct platform *platform = &run->request->platform;
    AUTO(strings_free) string_list names = {0};
    AUTO_JSON *found = list_networks(run, "networks.networking.gke.io");
    if (!given_or_default_networks(run, found, &names) && !find_gke_networks(platform, found, &names, err))
        return false;
    AUTO_JSON *interfaces = json_pack("[{ss ss}]", "interfaceName", "eth0", "network", "default");
    int64_t number = MAX(platform->kubernetes.networks.first, 1);
    EACH (name, &names)
        json_array_append_new(interfaces, json_pack("{so so}", "interfaceName", json_sprintf("eth%" PRId64, number++),
                                                    "network", json_text(*name)));
    AUTO_FREE char *text = json_dumps(interfaces, JSON_COMPACT);
    json_object_set_new(run->annotations, "networking.gke.io/default-interface", json_string("eth0"));
    json_object_set_new(run->annotations, "networking.gke.io/interfaces", json_string(text));
    return true;
}

static const char *resource_of(const json_t *attachment)
{
    return json_get_text(tree_at(attachment, "metadata.annotations"), RESOURCE_ANNOTATION);
}

static bool attach_sriov(struct kube_run *run, struct error *err)
{
    struct platform *platform = &run->request->platform;
    const char *match = platform->kubernetes.networks.match;
    AUTO(strings_free) string_list names = {0};
    AUTO_JSON *found = list_networks(run, "network-attachment-definitions.k8s.cni.cncf.io");
    AUTO_MAP positions = {0};
    AUTO_TEXT list = {0};
    bool already_named = given_or_default_networks(run, found, &names);
    json_t *attachment;
    EACH_JSON (attachment, found) {
        const char *name = tree_text(attachment, "metadata.name");
        map_put(&positions, name, (int64_t)attachment_index);
        if (!already_named && resource_of(attachment) && (!match || regex_matches(match, name)))
            strings_add(&names, name);
    }
    if (!names.count)
        return FAIL(err,
                    "%s needs SR-IOV attachments, but the namespace %s has no NetworkAttachmentDefinition that names a "
                    "resource. Create an SriovNetwork for it, or choose another --namespace",
                    platform->name, run->kubectl.namespace_name);
    if (!already_named)
        strings_sort(&names);
    strings_free(&platform->interfaces);
    EACH (name, &names) {
        int64_t position = map_get(&positions, *name, -1);
        const char *resource = position < 0 ? NULL : resource_of(json_array_get(found, (size_t)position));
        if (found && !strchr(*name, '/') && position < 0)
            return FAIL(err, "--networks: the namespace %s has no attachment %s", run->kubectl.namespace_name, *name);
        if (resource)
            json_object_set_new(run->limits, resource, json_integer(MAX(json_get_int(run->limits, resource), 0) + 1));
        else if (!run->request->plan.kubernetes.devices.count)
            kube_note(run,
                      "assumed: the cluster adds the resource of %s to each pod; if it does not, name the resource "
                      "with --devices",
                      *name);
        text_add_item(&list, ",", "%s", *name);
        AUTO_FREE char *interface = xformat("net%zu", platform->interfaces.count + 1);
        strings_add(&platform->interfaces, interface);
    }
    run->has_fabric_devices = true;
    json_object_set_new(run->annotations, "k8s.v1.cni.cncf.io/networks", json_text(list.data));
    return true;
}

bool kube_attach_networks(struct kube_run *run, struct error *err)
{
    int kind = run->request->platform.kubernetes.networks.kind;
    return kind == NETWORKS_GKE ? attach_gke(run, err) : kind != NETWORKS_SRIOV || attach_sriov(run, err);
}
