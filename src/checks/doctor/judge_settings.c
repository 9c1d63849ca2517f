/* Judges the variables that are not about RDMA ports: misspelled names, NCCL's socket interface, libfabric's provider,
 * the topology file, and variables that should be unset. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/network.h"
#include "base/suggest.h"
#include "checks/doctor/judge.h"
#include "model/nccl_device_list.h"

/* The name that was probably meant: in capitals, and without `export` or spaces. The caller frees it. */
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
    size_t min_distance = SIZE_MAX;
    EACH (family, &catalog->variable_families)
        if (starts_with(setting->name, *family))
            return;
    /* This also accepts names with another prefix, such as OFI_NCCL_ and TORCH_NCCL_ in a file. */
    if (strings_have(&catalog->variables, setting->name) ||
        (!starts_with(setting->name, tidy) && !strpbrk(setting->name, " \t") && isupper((unsigned char)*setting->name)))
        return;
    EACH (known, &catalog->variables) {
        size_t distance = edit_distance(tidy, *known);
        nearest = distance < min_distance ? *known : nearest;
        min_distance = MIN(min_distance, distance);
    }
    bool is_near = min_distance <= (starts_with(tidy, "FI_") ? 3 : strlen(tidy) > 14 ? 5 : 4);
    if (!is_near && !starts_with(tidy, "NCCL_"))
        return;
    AUTO_FREE char *label = setting_label(setting);
    struct finding *finding = finding_add(
        judge, "variable-unknown", node->name, NULL, "%s has an unknown name%s%s", label,
        is_near ? ". The correct name is probably " : ": no known release of NCCL reads it", is_near ? nearest : "");
    AUTO_FREE char *value = xstrdup(setting->value + strspn(setting->value, " \t"));
    finding->status = is_near ? finding->status : STATUS_PASS;
    if (is_near)
        finding_fix_setting(finding, setting, nearest, streq(value, NOT_RECORDED) ? "VALUE" : value);
}

/* Why other nodes cannot be reached through the interface, or NULL if they can. */
static const char *fault_of(const struct interface_health *interface)
{
    if (streq(interface->name, "lo"))
        return "which is the loopback interface";
    if (interface->link_local)
        return "which has a link-local address";
    return interface_is_internal(interface->name) || starts_with(interface->name, "veth")
               ? "which connects only this node's own containers"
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
    const struct interface_health *selected = setting ? first_selected(health, setting->value) : NULL, *best = NULL;
    for (size_t i = 0; !setting && !selected && i < COUNT_OF(defaults); i++)
        selected = first_selected(health, defaults[i]);
    AUTO_TEXT present = {0};
    EACH (interface, &health->interfaces) {
        if (!interface->up || !interface->name)
            continue;
        text_add_item(&present, ", ", "%s", interface->name);
        best = !fault_of(interface) && (!best || streq(interface->name, node->control_interface)) ? interface : best;
    }
    if (!present.length || (selected && (!fault_of(selected) || !best)) || (!setting && !node->gpus.count))
        return;
    AUTO_FREE char *label = setting ? setting_label(setting) : xstrdup("NCCL_SOCKET_IFNAME is not set, so NCCL");
    struct finding *finding =
        selected
            ? finding_add(judge, "socket-interface-wrong", node->name, selected->name, "%s selects %s, %s", label,
                          selected->name, fault_of(selected))
            : finding_add(
                  judge, "socket-interface-wrong", node->name, NULL,
                  "%s matches no interface that is up and has an address. Those that are up and have one are: %.300s",
                  label, present.data);
    /* With only one node, any interface works. */
    if (selected && judge->facts->nodes.count == 1 && (!setting || streq(selected->name, "lo")))
        finding->status = STATUS_WARN;
    bool ambiguous = best && first_selected(health, best->name) != best;
    AUTO_FREE char *value = best ? xformat("%s%s", ambiguous ? "=" : "", best->name) : NULL;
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
    AUTO_FREE char *label = setting_label(setting);
    bool allows_efa = (strcasestr(setting->value, "efa") != NULL) != (*setting->value == '^');
    if (!has_efa && !strcasecmp(setting->value, "efa") && (node->gpus.count || node->health.offline))
        finding_set_fix(finding_add(judge, "hca-missing", node->name, NULL,
                                    "%s allows only EFA, but the node has no EFA device", label),
                        "Attach EFA interfaces to the instance. In a pod, request vpc.amazonaws.com/efa. To run "
                        "without EFA, run `unset FI_PROVIDER`.");
    else if (has_efa && !allows_efa && !variable_get(&judge->facts->request.plan.env, "FI_PROVIDER"))
        doctor_report_rdma_disabled(judge, node, setting, "EFA devices", "efa");
}

static void judge_topology_file(struct judge *judge, const struct inventory *node)
{
    const struct setting *setting = health_setting(&node->health, "NCCL_TOPO_FILE");
    const struct topology_file *file = &node->health.topology_file;
    AUTO_TEXT missing = {0};
    size_t listed = 0;
    if (!setting)
        return;
    EACH (address, &node->pci_gpus) {
        listed += strings_have(&file->addresses, *address);
        if (!strings_have(&file->addresses, *address))
            text_add_item(&missing, ", ", "%s", *address);
    }
    AUTO_FREE char *label = setting_label(setting);
    /* A file may give only the CPUs or the NICs, and leave the rest for NCCL to find. */
    if (file->trouble)
        finding_add(judge, "topology-file-wrong", node->name, NULL, "%s names a file that %s", label, file->trouble);
    else if (missing.length &&
             (file->gpus.count || (!listed && file->addresses.count >= node->pci_gpus.count + node->nics.count)))
        finding_add(judge, "topology-file-wrong", node->name, NULL,
                    "%s describes other hardware: the file has %zu GPU%s, and none at %s", label, file->gpus.count,
                    plural((int64_t)file->gpus.count), missing.data);
}

static void judge_stale(struct judge *judge, const struct inventory *node)
{
    const struct request *request = &judge->facts->request;
    EACH (name, &request->platform.unset) {
        const struct setting *setting = health_setting(&node->health, *name);
        AUTO_FREE char *label = setting ? setting_label(setting) : NULL;
        if (setting)
            finding_fix_setting(finding_add(judge, "variable-stale", node->name, NULL,
                                            "%s is set, but the platform %s works best with it unset", label,
                                            request->platform.name),
                                setting, *name, NULL);
    }
    const struct setting *p2p = health_setting(&node->health, "NCCL_P2P_DISABLE");
    if (p2p && !streq(p2p->value, "0") && node->gpus.count > 1 && node->gpus.at->nvlinks_up > 0 &&
        !variable_get(&request->plan.env, p2p->name)) {
        AUTO_FREE char *label = setting_label(p2p);
        finding_fix_setting(finding_add(judge, "transport-wrong", node->name, NULL,
                                        "%s stops NCCL from using NVLink between the GPUs", label),
                            p2p, p2p->name, NULL);
    }
}

void doctor_judge_settings(struct judge *judge, const struct inventory *node)
{
    EACH (setting, &node->health.settings)
        if (setting->name && setting->value)
            judge_name(judge, node, setting);
    judge_socket_interface(judge, node);
    judge_provider(judge, node);
    judge_topology_file(judge, node);
    judge_stale(judge, node);
}
