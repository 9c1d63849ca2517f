#include "model/nic_roles.h"

#include <stdlib.h>
#include <string.h>

#include "base/stats.h"
#include "base/text.h"
#include "model/fabric_card.h"

/* Google's plugins take their interfaces from these. */
static const char *const plugin_variables[] = {"NCCL_FASTRAK_IFNAME", "NCCL_GPUDIRECTTCPX_SOCKET_IFNAME"};

bool request_expects_fabric(const struct request *request)
{
    int fabric = request->platform.fabric;
    return (fabric != UNKNOWN && fabric != FABRIC_TCP) || request->plan.expect.machine.nics > 0 ||
           request->plan.nics.count;
}

/* The ports that may still be part of the fabric. Each step below takes some out, and gives them the reason. */
struct candidates {
    const struct nic_survey *survey;
    struct inventory *node;
    const struct nic *fastest;
    bool near_gpus; /* whether this machine has its compute ports on its GPUs' PCIe switches */
};

static void assign(struct nic *nic, enum nic_role role, const char *reason)
{
    nic->role = (int)role;
    nic->in_fabric = role == NIC_COMPUTE;
    replace_string(&nic->role_reason, reason);
}

/* `reason` says why it is no compute port. Its role is then a matter of what else is known of it. */
static void set_aside(const struct inventory *node, struct nic *nic, const char *reason)
{
    AUTO_FREE char *down = xformat("its link is down, and %s", reason);
    if (!nic->up)
        assign(nic, NIC_UNUSABLE, down);
    else if (nic_is_blocked(node, nic))
        assign(nic, NIC_UNUSABLE, "it can't be opened");
    else if (nic_carries_control(node, nic))
        assign(nic, NIC_MANAGEMENT, "it carries the control interface");
    else
        assign(nic, nic->kind == NIC_IP ? NIC_MANAGEMENT : NIC_STORAGE, reason);
}

static bool is_near_a_gpu(const struct candidates *all, const struct nic *nic)
{
    return nic_survey_gpus_near(all->survey, nic->pci_path);
}

static bool is_good(const struct candidates *all, const struct nic *nic)
{
    return nic->up && !(nic->gbit < 0.99 * fmin(all->fastest->gbit, all->survey->ordered_gbit));
}

struct port_count {
    int64_t enabled, good;
};

/* On the PCIe switch of the device at `path`, or for NULL in the whole node. */
static struct port_count count_candidates(const struct candidates *all, const char *path)
{
    struct port_count count = {0};
    EACH (nic, &all->node->nics) {
        if (!nic->in_fabric || (path && !pci_share_a_switch(path, nic->pci_path)))
            continue;
        count.enabled += !nic_is_disabled(nic);
        count.good += is_good(all, nic);
    }
    return count;
}

/* How many ports the fabric should have: what was ordered, or else one for each GPU. 0 if nothing says. */
static int64_t ports_due(const struct nic_survey *survey)
{
    return survey->ordered_nics != UNKNOWN ? survey->ordered_nics : (int64_t)survey->gpus.count;
}

/* The good ports that most GPUs have on their switch, and at least one. */
static int64_t usual_near_a_gpu(const struct candidates *all)
{
    AUTO(list_free) real_list counts = {0};
    EACH (gpu, &all->survey->gpus)
        if (*gpu)
            *PUSH(&counts) = (double)count_candidates(all, *gpu).good;
    return counts.count ? MAX((int64_t)percentile(counts.at, counts.count, 75), 1) : 1;
}

static void doubt(struct inventory *node, char *words)
{
    free(node->fabric_doubt);
    node->fabric_doubt = words;
}

static void keep_those_near_gpus(struct candidates *all)
{
    const struct nic_survey *survey = all->survey;
    int64_t near = 0, far = 0;
    bool every_gpu_has_one = survey->gpus.count;
    EACH (nic, &all->node->nics) {
        near += nic->in_fabric && is_near_a_gpu(all, nic) && !nic_is_disabled(nic);
        far += nic->in_fabric && !is_near_a_gpu(all, nic) && is_good(all, nic);
    }
    EACH (gpu, &survey->gpus)
        every_gpu_has_one &= *gpu && count_candidates(all, *gpu).enabled;
    bool order_needs_all = far && near + far == survey->ordered_nics;
    all->near_gpus = !order_needs_all && (every_gpu_has_one || near > far);
    /* Storage ports must not make up for cards that have dropped off the bus. */
    if (order_needs_all && !every_gpu_has_one && near > far)
        doubt(all->node, xformat("%lld ports are ordered, but only %lld are on the PCIe switch of a GPU",
                                 (long long)survey->ordered_nics, (long long)near));
    EACH (nic, &all->node->nics)
        if (nic->in_fabric && all->near_gpus && !is_near_a_gpu(all, nic))
            set_aside(all->node, nic, "it is not on the PCIe switch of a GPU, as the compute ports are");
}

static bool is_other_card_with_same_chip(const struct candidates *all, const struct nic *nic)
{
    return !nic->in_fabric && nic->role != NIC_NVSWITCH && nic->kind == all->fastest->kind &&
           streq(nic->model, all->fastest->model) && !nic_is_same_card(nic, all->fastest) && !nic_is_disabled(nic);
}

/* A repair may have fitted the same chip on another maker's board. */
static void add_replacement_cards(struct candidates *all)
{
    int64_t others = 0, due = ports_due(all->survey), usual = usual_near_a_gpu(all);
    EACH (nic, &all->node->nics)
        others += is_other_card_with_same_chip(all, nic) && is_good(all, nic);
    bool complete_the_fabric = !due || count_candidates(all, NULL).enabled + others == due;
    EACH (nic, &all->node->nics)
        if (is_other_card_with_same_chip(all, nic) &&
            (all->near_gpus ? is_near_a_gpu(all, nic) && count_candidates(all, nic->pci_path).enabled < usual
                            : complete_the_fabric && is_good(all, nic)))
            assign(nic, NIC_COMPUTE, "it has the chip of the other compute ports, and they are too few without it");
}

static void keep_those_that_nccl_takes(struct candidates *all)
{
    const char *choice = all->survey->nccl_choice;
    int64_t chosen = 0;
    EACH (nic, &all->node->nics)
        chosen += choice && nic->in_fabric && is_good(all, nic) && nccl_selects(choice, nic->name);
    EACH (nic, &all->node->nics)
        if (nic->in_fabric && chosen >= MAX(ports_due(all->survey), 1) && !nccl_selects(choice, nic->name))
            set_aside(all->node, nic, "NCCL_IB_HCA names enough ports without it");
}

/* Unless it is slower than the others or makes their number odd, the cluster is managed over one of its rails. */
static void drop_the_management_port(struct candidates *all)
{
    int64_t count = count_candidates(all, NULL).enabled;
    if (all->near_gpus || count < 2 || count == all->survey->ordered_nics)
        return;
    EACH (nic, &all->node->nics)
        if (nic->in_fabric && nic->kind == NIC_ROCE && nic_carries_control(all->node, nic) &&
            (count % 2 || !is_good(all, nic)))
            set_aside(all->node, nic, "it carries the control interface");
}

/* Many cards have a second port that is never cabled. It counts as that only if it is down on all of them. */
static bool is_uncabled_second_port(const struct candidates *all, const struct nic *port)
{
    bool card_works = false;
    EACH (nic, &all->node->nics) {
        if (!nic->in_fabric || !nic->up || !nic->pci || !port->pci)
            continue;
        if (streq(strrchr(nic->pci, '.'), strrchr(port->pci, '.')) && nic_port(nic->name) == nic_port(port->name))
            return false;
        card_works |= pci_share_a_card(nic->pci, port->pci);
    }
    return card_works && !port->up && !nic_lacks_manager(port);
}

/* Whether the fabric is whole without a port that is down or slow. */
static bool is_surplus(const struct candidates *all, const struct nic *nic)
{
    const struct nic_survey *survey = all->survey;
    int64_t in_all = count_candidates(all, NULL).good;
    if (nic_is_disabled(nic) && !all->near_gpus)
        return true;
    if (in_all < survey->ordered_nics)
        return false;
    int64_t here = all->near_gpus ? count_candidates(all, nic->pci_path).good : in_all;
    int64_t gpus = (int64_t)(all->near_gpus ? nic_survey_gpus_near(survey, nic->pci_path) : survey->gpus.count);
    if (here < (all->near_gpus ? usual_near_a_gpu(all) : 1))
        return false;
    /* Among only a few ports, the count is too weak a sign to excuse one that came up slow. */
    bool shared_evenly = gpus && here % gpus == 0 && (!nic->up || in_all >= 4);
    return in_all == survey->ordered_nics || shared_evenly || is_uncabled_second_port(all, nic);
}

static void drop_surplus_ports(struct candidates *all)
{
    EACH (nic, &all->node->nics)
        if (nic->in_fabric && !is_good(all, nic) && is_surplus(all, nic))
            set_aside(all->node, nic,
                      nic->up ? "it is slower than the compute ports, and they are enough without it"
                              : "the compute ports are enough without it");
}

static void doubt_the_count(struct candidates *all)
{
    struct port_count count = count_candidates(all, NULL);
    int64_t ordered = all->survey->ordered_nics, gpus = (int64_t)all->survey->gpus.count;
    if (ordered != UNKNOWN && count.good > ordered && count.enabled > count.good && !all->near_gpus)
        doubt(all->node, xformat("%lld ports are ordered and %lld look alike, of which some are down or slow",
                                 (long long)ordered, (long long)count.enabled));
    else if (ordered == UNKNOWN && !all->near_gpus && gpus > 1 && count.good == count.enabled && count.good > gpus &&
             count.good % gpus && all->fastest->kind != NIC_EFA)
        doubt(all->node, xformat("%lld ports look alike, which %lld GPUs can't share evenly", (long long)count.good,
                                 (long long)gpus));
}

static void choose_rdma_ports(struct candidates *all)
{
    EACH (nic, &all->node->nics) {
        if (nic->role == NIC_NVSWITCH)
            continue;
        if (nic_is_same_card(nic, all->fastest))
            assign(nic, NIC_COMPUTE,
                   is_near_a_gpu(all, nic) ? "it is on the PCIe switch of a GPU, and its kind of card has the most "
                                             "bandwidth"
                                           : "its kind of card has the most bandwidth");
        else
            set_aside(all->node, nic,
                      nic->kind == NIC_IP ? "it has no RDMA" : "it is on another kind of card than the compute ports");
    }
    keep_those_near_gpus(all);
    add_replacement_cards(all);
    keep_those_that_nccl_takes(all);
    drop_the_management_port(all);
    drop_surplus_ports(all);
    doubt_the_count(all);
}

/* `names` is what `source` gave. */
static void choose_by_name(struct inventory *node, const string_list *names, const char *source)
{
    AUTO_FREE char *named = xformat("%s names it", source), *unnamed = xformat("%s does not name it", source);
    EACH (nic, &node->nics) {
        if (strings_have(names, nic->name))
            assign(nic, NIC_COMPUTE, named);
        else if (nic->role != NIC_NVSWITCH)
            set_aside(node, nic, unnamed);
    }
}

static bool choose_by_plugin(struct inventory *node)
{
    for (size_t i = 0; i < COUNT_OF(plugin_variables); i++) {
        AUTO(strings_free) string_list names = {0};
        const char *value = health_value(&node->health, plugin_variables[i]);
        bool names_one_of_ours = false;
        split(value ? value : "", ",", &names);
        EACH (name, &names)
            names_one_of_ours |= inventory_nic(node, *name) != NULL;
        if (names_one_of_ours) {
            choose_by_name(node, &names, plugin_variables[i]);
            return true;
        }
    }
    return false;
}

static void choose_interfaces(struct inventory *node, const char *why_no_rdma)
{
    size_t besides_control = 0;
    EACH (nic, &node->nics)
        besides_control += nic->kind == NIC_IP && !nic_carries_control(node, nic);
    AUTO_FREE char *reason =
        xformat("%s, and it is %s", why_no_rdma, besides_control ? "not the control interface" : "the only interface");
    EACH (nic, &node->nics) {
        if (nic->kind == NIC_IP && (!besides_control || !nic_carries_control(node, nic)))
            assign(nic, NIC_COMPUTE, reason);
        else if (nic->kind == NIC_IP)
            set_aside(node, nic, why_no_rdma);
        else if (nic->role != NIC_NVSWITCH)
            assign(nic, NIC_UNUSABLE,
                   !nic->up                    ? "its link is down"
                   : nic_is_blocked(node, nic) ? "it can't be opened"
                                               : why_no_rdma);
    }
}

static bool is_interface_of_a_port(const struct inventory *node, const struct nic *interface)
{
    EACH (nic, &node->nics)
        if (nic->kind > NIC_IP && streq(nic->interface, interface->name))
            return true;
    return false;
}

void nic_roles_assign(struct inventory *node, const struct request *request)
{
    AUTO(nic_survey_close) struct nic_survey survey;
    nic_survey_open(&survey, node, request);
    doubt(node, NULL);
    EACH (nic, &node->nics)
        assign(nic, nic->kind > NIC_IP && !nics_have(&survey.ports, nic) ? NIC_NVSWITCH : NIC_UNUSABLE,
               "the fabric manager reaches the NVSwitches through it");
    bool only_tcp = request->platform.fabric == FABRIC_TCP;
    struct candidates all = {&survey, node, only_tcp ? NULL : nic_survey_fabric_card(&survey), false};
    if (request->plan.nics.count)
        choose_by_name(node, &request->plan.nics, "--nics");
    else if (all.fastest)
        choose_rdma_ports(&all);
    else if (only_tcp || !choose_by_plugin(node))
        choose_interfaces(node, only_tcp ? "the platform has only TCP" : "the node has no RDMA fabric");

    EACH (nic, &node->nics) {
        if (nic->in_fabric && nic_is_blocked(node, nic)) {
            nic->role = NIC_UNUSABLE;
            replace_string(&nic->role_reason, "it would be a compute port, but it can't be opened");
        } else if (nic->kind == NIC_IP && !nic->in_fabric && is_interface_of_a_port(node, nic)) {
            nic->role = UNKNOWN; /* the port has the role */
            replace_string(&nic->role_reason, NULL);
        }
    }
}

void nic_groups_by_role(const struct inventory *node, nic_group_list *groups)
{
    EACH (nic, &node->nics) {
        if (nic->role == UNKNOWN || !nic->role_reason)
            continue;
        struct nic_group *own = NULL;
        EACH (group, groups)
            own = group->role == nic->role && streq(group->reason, nic->role_reason) ? group : own;
        if (!own)
            *(own = PUSH(groups)) = (struct nic_group){.role = nic->role, .reason = nic->role_reason};
        text_add_item(&own->names, ", ", "%s", nic->name);
    }
}

void nic_groups_free(nic_group_list *groups)
{
    EACH (group, groups)
        text_free(&group->names);
    list_free(groups);
}
