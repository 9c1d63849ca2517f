/* The variables that are not about RDMA ports: their names, NCCL's interface, libfabric's provider and the topology
 * file. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/network.h"
#include "checks/doctor/judge.h"

/* The name as it was likely meant: in capitals, and without `export` or spaces. The caller frees it. */
static char *tidy_name(const char *name)
{
    const char *start = strcasestr(name, "NCCL_");
    start = start ? start : strstr(name, "FI_");
    char *tidy = xstrndup(start ? start : name, strcspn(start ? start : name, " \t"));
    for (char *letter = tidy; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return tidy;
}

static void judge_name(struct judge *judge, const struct inventory *node, const struct setting *setting)
{
    const struct catalog *catalog = judge->catalog;
    AUTO_FREE char *tidy = tidy_name(setting->name);
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    EACH (family, &catalog->variable_families)
        if (starts_with(setting->name, *family))
            return;
    /* Such as OFI_NCCL_ and TORCH_NCCL_, in a file. */
    if (strings_have(&catalog->variables, setting->name) ||
        (!starts_with(setting->name, tidy) && !strpbrk(setting->name, " \t") && isupper((unsigned char)*setting->name)))
        return;
    EACH (known, &catalog->variables) {
        size_t distance = edit_distance(tidy, *known);
        nearest = distance < least ? *known : nearest;
        least = MIN(least, distance);
    }
    bool is_near = least <= (starts_with(tidy, "FI_") ? 3 : strlen(tidy) > 14 ? 5 : 4);
    if (!is_near && !starts_with(tidy, "NCCL_"))
        return;
    AUTO_FREE char *words = setting_words(setting);
    struct finding *finding = finding_add(judge, "variable-unknown", node->name, NULL, "%s has a name that %s%s", words,
                                          is_near ? "nothing reads; it should be " : "no known release of NCCL reads",
                                          is_near ? nearest : "");
    AUTO_FREE char *value = xstrdup(setting->value + strspn(setting->value, " \t"));
    finding->status = is_near ? finding->status : STATUS_PASS;
    if (is_near)
        finding_fix_setting(finding, setting, nearest, streq(value, NOT_RECORDED) ? "VALUE" : value);
}

/* Why other nodes can't be reached through it, or NULL. */
static const char *fault_of(const struct interface_health *interface)
{
    if (streq(interface->name, "lo"))
        return "the loopback";
    if (interface->link_local)
        return "which has a link-local address";
    return interface_is_internal(interface->name) || starts_with(interface->name, "veth")
               ? "which only joins this node's own containers"
               : NULL;
}

static const struct interface_health *first_selected(const struct health *health, const char *value)
{
    EACH (interface, &health->interfaces)
        if (interface->up && interface->name && nccl_selects(value, interface->name))
            return interface;
    return NULL;
}

static void judge_socket_interface(struct judge *judge, const struct inventory *node)
{
    static const char *const defaults[] = {"ib", "^docker,lo,virbr", "docker", "lo"};
    const struct health *health = &node->health;
    const struct setting *setting = health_setting(health, "NCCL_SOCKET_IFNAME");
    const struct interface_health *taken = setting ? first_selected(health, setting->value) : NULL, *right = NULL;
    for (size_t i = 0; !setting && !taken && i < COUNT_OF(defaults); i++)
        taken = first_selected(health, defaults[i]);
    AUTO_TEXT present = {0};
    EACH (interface, &health->interfaces) {
        if (!interface->up || !interface->name)
            continue;
        text_add_item(&present, ", ", "%s", interface->name);
        right = !fault_of(interface) && (!right || streq(interface->name, node->control_interface)) ? interface : right;
    }
    if (!present.length || (taken && (!fault_of(taken) || !right)) || (!setting && !node->gpus.count))
        return;
    AUTO_FREE char *words = setting ? setting_words(setting) : xstrdup("with NCCL_SOCKET_IFNAME unset, NCCL");
    struct finding *finding =
        taken
            ? finding_add(judge, "socket-interface-wrong", node->name, taken->name, "%s takes %s, %s", words,
                          taken->name, fault_of(taken))
            : finding_add(judge, "socket-interface-wrong", node->name, NULL,
                          "%s matches none of the interfaces that are up with an address: %.300s", words, present.data);
    /* Within one node, any of them does. */
    if (taken && judge->facts->nodes.count == 1 && (!setting || streq(taken->name, "lo")))
        finding->status = STATUS_WARN;
    bool ambiguous = right && first_selected(health, right->name) != right;
    AUTO_FREE char *value = right ? xformat("%s%s", ambiguous ? "=" : "", right->name) : NULL;
    if (value)
        finding_fix_setting(finding, setting, "NCCL_SOCKET_IFNAME", value);
}

static void judge_provider(struct judge *judge, const struct inventory *node)
{
    const struct setting *setting = health_setting(&node->health, "FI_PROVIDER");
    bool has_efa = false;
    EACH (nic, &node->nics)
        has_efa |= nic->kind == NIC_EFA && nic->up;
    if (!setting)
        return;
    AUTO_FREE char *words = setting_words(setting);
    bool allows_efa = (strcasestr(setting->value, "efa") != NULL) != (*setting->value == '^');
    if (!has_efa && !strcasecmp(setting->value, "efa") && (node->gpus.count || node->health.offline))
        finding_set_fix(finding_add(judge, "hca-missing", node->name, NULL,
                                    "%s allows only EFA, and the node has no EFA device", words),
                        "Attach EFA interfaces to the instance; in a pod, request vpc.amazonaws.com/efa. Without EFA, "
                        "run `unset FI_PROVIDER`.");
    else if (has_efa && !allows_efa && !variable_get(&judge->facts->request.plan.env, "FI_PROVIDER"))
        judge_rdma_disabled(judge, node, setting, "EFA devices", "efa");
}

static void judge_topology_file(struct judge *judge, const struct inventory *node)
{
    const struct setting *setting = health_setting(&node->health, "NCCL_TOPO_FILE");
    const struct topology_file *file = &node->health.topology_file;
    AUTO_TEXT lacking = {0};
    size_t listed = 0;
    if (!setting)
        return;
    EACH (address, &node->pci_gpus) {
        listed += strings_have(&file->addresses, *address);
        if (!strings_have(&file->addresses, *address))
            text_add_item(&lacking, ", ", "%s", *address);
    }
    AUTO_FREE char *words = setting_words(setting);
    /* A file may give only the CPUs or the NICs, and leave the rest for NCCL to find. */
    if (file->trouble)
        finding_add(judge, "topology-file-wrong", node->name, NULL, "%s names a file that %s", words, file->trouble);
    else if (lacking.length &&
             (file->gpus.count || (!listed && file->addresses.count >= node->pci_gpus.count + node->nics.count)))
        finding_add(judge, "topology-file-wrong", node->name, NULL,
                    "%s describes other hardware: it has %zu GPU%s, and none at %s", words, file->gpus.count,
                    plural((int64_t)file->gpus.count), lacking.data);
}

static void judge_stale(struct judge *judge, const struct inventory *node)
{
    const struct request *request = &judge->facts->request;
    EACH (name, &request->platform.unset) {
        const struct setting *setting = health_setting(&node->health, *name);
        AUTO_FREE char *words = setting ? setting_words(setting) : NULL;
        if (setting)
            finding_fix_setting(finding_add(judge, "variable-stale", node->name, NULL,
                                            "%s is set, and the platform %s wants it unset", words,
                                            request->platform.name),
                                setting, *name, NULL);
    }
    const struct setting *p2p = health_setting(&node->health, "NCCL_P2P_DISABLE");
    if (p2p && !streq(p2p->value, "0") && node->gpus.count > 1 && node->gpus.at->nvlinks_up > 0 &&
        !variable_get(&request->plan.env, p2p->name)) {
        AUTO_FREE char *words = setting_words(p2p);
        finding_fix_setting(
            finding_add(judge, "transport-wrong", node->name, NULL, "%s keeps NCCL from the GPUs' NVLinks", words), p2p,
            p2p->name, NULL);
    }
}

void judge_settings(struct judge *judge, const struct inventory *node)
{
    EACH (setting, &node->health.settings)
        if (setting->name && setting->value)
            judge_name(judge, node, setting);
    judge_socket_interface(judge, node);
    judge_provider(judge, node);
    judge_topology_file(judge, node);
    judge_stale(judge, node);
}
