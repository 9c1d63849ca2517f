/* Whether each node has the NICs that were ordered, or else those that its peers have, at their rate. */
#include <inttypes.h>

#include "base/stats.h"
#include "base/text.h"
#include "base/units.h"
#include "checks/doctor/judge.h"
#include "checks/hello/check.h"
#include "judge/expected_hardware.h"
#include "model/nccl_settings.h"

/* --nics may name only a part of what was ordered, so the ports like those count too. */
static bool counts(const struct judge *judge, const struct inventory *node, const struct nic *nic)
{
    EACH (chosen, &node->nics)
        if (judge->facts->request.plan.nics.count && chosen->in_fabric && nic_is_same_card(chosen, nic) &&
            nic->role != UNKNOWN && nic->role != NIC_NVSWITCH && !nic_carries_control(node, nic))
            return true;
    return nic->in_fabric;
}

/* A port that can't be opened has a finding of its own. */
static int64_t working_nics(const struct inventory *node)
{
    int64_t count = 0;
    EACH (nic, &node->nics)
        count += nic->in_fabric && nic->up;
    return count;
}

static bool has_rdma_up(const struct inventory *node)
{
    EACH (nic, &node->nics)
        if (nic->in_fabric && nic->kind != NIC_IP && nic->up)
            return true;
    return false;
}

/* What the nodes have between them. */
struct peers {
    int64_t probed, with_rdma;
    int64_t usual_nics, most_nics;
};

static struct peers survey(const struct judge *judge)
{
    struct peers peers = {.usual_nics = judge_usual_count(judge, working_nics)};
    EACH (node, &judge->facts->nodes) {
        peers.probed += node->probed;
        peers.with_rdma += node->probed && has_rdma_up(node);
        peers.most_nics = MAX(peers.most_nics, node->probed ? working_nics(node) : 0);
    }
    return peers;
}

/* A name that no node has is the operator's slip, and no node's fault. */
static void judge_chosen(struct judge *judge, const char *name)
{
    size_t probed = 0, owners = 0;
    EACH (node, &judge->facts->nodes) {
        probed += node->probed;
        owners += node->probed && inventory_nic(node, name);
    }
    if (probed && !owners)
        finding_add(judge, "call-refused", NULL, NULL, "--nics names %s, which no node has", name);
    EACH (node, &judge->facts->nodes) {
        if (owners && node->probed && !inventory_nic(node, name))
            finding_add(judge, "nic-missing", node->name, name,
                        "--nics names it and %zu other node%s it, but this one does not", owners,
                        owners == 1 ? " has" : "s have");
        EACH (nic, &node->nics)
            if (streq(nic->name, name) && !nic->up)
                finding_add(judge, "link-down", node->name, name, "--nics names it, and its link is down");
    }
}

/* Its Ethernet interfaces must not be counted in place of the RDMA devices that its peers have. */
static bool judge_lack_of_rdma(struct judge *judge, const struct inventory *node, const struct peers *peers)
{
    if (has_rdma_up(node) || 2 * peers->with_rdma < peers->probed)
        return false;
    AUTO_TEXT down = {0};
    EACH (nic, &node->nics)
        if (nic->kind != NIC_IP && !nic->up)
            text_add_item(&down, ", ", "%s", nic->name);
    finding_add(judge, "nic-missing", node->name, NULL,
                "%" PRId64 " of the %" PRId64 " nodes ha%s RDMA devices up, and it has none%s%s", peers->with_rdma,
                peers->probed, peers->with_rdma == 1 ? "s" : "ve", down.length ? ". Down: " : "", text_string(&down));
    return true;
}

/* Nor must they where a fabric was ordered. RDMA ports that are turned off, or absent, get no role in the fabric. */
static void judge_lack_of_ordered_rdma(struct judge *judge, const struct inventory *node, int64_t ordered)
{
    const struct request *request = &judge->facts->request;
    int fabric = request->platform.fabric;
    AUTO_TEXT down = {0};
    if (fabric == FABRIC_TCP || fabric == FABRIC_TCPXO || settings_ask_for_tcp(&request->plan.env))
        return;
    EACH (nic, &node->nics) {
        if (nic->kind == NIC_IP || nic->role == NIC_NVSWITCH)
            continue;
        if (nic->up || nic->in_fabric)
            return;
        text_add_item(&down, ", ", "%s", nic->name);
    }
    /* A number of NICs may be one of plain interfaces, and a platform that was only detected is no order. */
    bool named = fabric != UNKNOWN && !request->plan.platform_detected;
    if (!ordered || (down.length ? fabric == UNKNOWN && ordered == UNKNOWN : !named))
        return;
    struct finding *finding =
        finding_add(judge, "nic-missing", node->name, NULL, "the plan expects a fabric, and no RDMA port is up%s%s",
                    down.length ? ". Down: " : "", text_string(&down));
    finding->drainable = false;
    finding_set_fix(finding, "Turn the RDMA ports on, or load their driver; `ibstat` shows their state. If other NICs "
                             "are the fabric, name them with `--nics`.");
}

static void judge_count(struct judge *judge, const struct inventory *node, int64_t ordered, const struct peers *peers)
{
    bool chosen = judge->facts->request.plan.nics.count, disputed = ordered == UNKNOWN && peers->usual_nics == UNKNOWN;
    int64_t due = ordered != UNKNOWN ? ordered : disputed ? peers->most_nics : peers->usual_nics;
    int64_t working = 0, not_working = 0, named_by_doctor = 0;
    if (chosen ? ordered == UNKNOWN : judge_lack_of_rdma(judge, node, peers))
        return;
    AUTO_TEXT up = {0}, down = {0};
    EACH (nic, &node->nics) {
        if (!counts(judge, node, nic))
            continue;
        text_add_item(nic->up ? &up : &down, ", ", "%s", nic->name);
        *(nic->up ? &working : &not_working) += 1;
        named_by_doctor += doctor_fails_port(judge, node, nic);
    }
    if (working + named_by_doctor >= due) {
        if (!chosen)
            judge_lack_of_ordered_rdma(judge, node, ordered);
        return;
    }
    struct finding *finding =
        finding_add(judge, "nic-missing", node->name, not_working == 1 ? down.data : NULL,
                    "%s %" PRId64 " NICs, and it has %" PRId64 " up (%s)%s%s",
                    ordered != UNKNOWN ? "the plan expects"
                    : disputed         ? "another node has"
                                       : "most nodes have",
                    due, working, up.length ? up.data : "none", down.length ? ". Down: " : "", text_string(&down));
    /* Without RDMA, NCCL may not need the interface that this one lacks. */
    if (ordered == UNKNOWN && !peers->with_rdma && facts_backend(judge->facts) == BACKEND_NCCL) {
        finding->status = STATUS_WARN;
    } else if (disputed) {
        finding->status = STATUS_INCOMPLETE;
        finding_set_fix(finding,
                        "Compare `ibstat` or `ip link` with the other node. If the nodes are meant to differ, put "
                        "the smaller number in the plan's expect.nics.");
    }
}

/* A platform that has only TCP needs an interface, though it does not say how many. */
static void judge_only_interface(struct judge *judge, const struct inventory *node)
{
    EACH (nic, &node->nics)
        if (judge->facts->request.platform.fabric == FABRIC_TCP && nic->in_fabric && !nic->up && !working_nics(node))
            finding_add(judge, "link-down", node->name, nic->name,
                        "its link is down, and no other compute interface is up");
}

static double ports_beside(const struct inventory *node, const struct gpu *gpu)
{
    double count = 0;
    EACH (nic, &node->nics)
        count += nic->in_fabric && nic->kind != NIC_IP && pci_share_a_switch(nic->pci_path, gpu->pci_path);
    return count;
}

/* With no order and no peers, a card that has dropped off the bus shows as a GPU with fewer ports than the others. */
static void judge_symmetry(struct judge *judge, const struct inventory *node)
{
    AUTO(list_free) real_list all = {0};
    AUTO_TEXT lacking = {0};
    EACH (gpu, &node->gpus)
        *PUSH(&all) = ports_beside(node, gpu);
    double usual = percentile(all.at, all.count, 50);
    size_t count = 0;
    EACH (gpu, &node->gpus) {
        if (ports_beside(node, gpu) < usual) {
            text_add_item(&lacking, ", ", "%s", gpu->name);
            count++;
        }
    }
    if (count && 4 * count <= node->gpus.count && node->gpus.count >= node->pci_gpus.count)
        finding_add(judge, "nic-missing", node->name, NULL,
                    "most GPUs have %g compute port%s on their PCIe switch, and %s %s fewer", usual,
                    plural((int64_t)usual), lacking.data, count == 1 ? "has" : "have");
}

/* The nodes of a cluster are alike as a rule, so the question is asked once. */
static void judge_doubt(struct judge *judge)
{
    const struct inventory *first = NULL;
    size_t count = 0;
    EACH (node, &judge->facts->nodes) {
        first = first || !node->fabric_doubt ? first : node;
        count += node->fabric_doubt != NULL;
    }
    if (!first)
        return;
    AUTO_TEXT names = {0};
    EACH (nic, &first->nics)
        if (nic->in_fabric)
            text_add_item(&names, ", ", "%s%s", nic->name, nic->up ? "" : " (down)");
    AUTO_FREE char *more = count > 1 ? xformat(" and %zu more node%s", count - 1, plural((int64_t)count - 1)) : NULL;
    finding_add(judge, "fabric-unclear", NULL, NULL, "on %s%s, %s. These were taken for the fabric: %s", first->name,
                more ? more : "", first->fabric_doubt, text_string(&names));
}

static void judge_rates(struct judge *judge, const struct inventory *node, double ordered_gbit, double usual_gbit)
{
    AUTO(list_free) nic_list nics = {0};
    compute_nics(node, &nics);
    double due_gbit = isnan(ordered_gbit) ? usual_gbit : ordered_gbit;
    EACH (nic, &nics)
        if ((*nic)->gbit < 0.99 * due_gbit)
            finding_add(judge, "link-rate-low", node->name, (*nic)->name, "its port runs at %g Gb/s, and %s %g",
                        (*nic)->gbit, isnan(ordered_gbit) ? "most ports run at" : "the plan expects", due_gbit);
}

/* The rate of a card's compute ports together, since one cable of 400G may be split into two ports of 200G. */
static double card_gbit(const struct inventory *node, const struct nic *port, double usual_gbit)
{
    double gbit = usual_gbit;
    EACH (nic, &node->nics)
        gbit += nic != port && nic->in_fabric && pci_share_a_card(nic->pci, port->pci) ? usual_gbit : 0;
    return gbit;
}

/* A cluster that is slow everywhere must not set its own bar. */
static void judge_capability(struct judge *judge, const struct inventory *node, const struct nic *example,
                             double usual_gbit)
{
    const struct nic_model *model = example ? catalog_nic(judge->catalog, example->model) : NULL;
    if (model && card_gbit(node, example, usual_gbit) < 0.99 * model->gbit)
        finding_add(judge, "link-rate-low", NULL, NULL,
                    "most ports run at %g Gb/s, and a %s can do %g. If that is what was ordered, say so in the plan's "
                    "expect.nic_gbit",
                    usual_gbit, model->name, model->gbit)
            ->status = STATUS_WARN;
}

void judge_nics(struct judge *judge)
{
    const struct facts *facts = judge->facts;
    EACH (name, &facts->request.plan.nics)
        judge_chosen(judge, *name);
    if (facts->request.command != COMMAND_RUN)
        return;
    AUTO(list_free) real_list rates_gbit = {0};
    const struct nic *example = NULL;
    const struct inventory *examples_node = NULL;
    EACH (node, &facts->nodes) {
        AUTO(list_free) nic_list nics = {0};
        compute_nics(node, &nics);
        EACH (nic, &nics) {
            if ((*nic)->gbit > 0) {
                *PUSH(&rates_gbit) = (*nic)->gbit;
                example = *nic;
                examples_node = node;
            }
        }
    }
    double usual_gbit = percentile(rates_gbit.at, rates_gbit.count, 50);
    struct peers peers = survey(judge);
    bool rate_is_ordered = false;
    EACH (node, &facts->nodes) {
        if (!node->probed)
            continue;
        struct machine least = node_machine(facts, judge->catalog, node);
        size_t before = judge->result->findings.count;
        judge_count(judge, node, least.nics, &peers);
        if (judge->result->findings.count == before && least.nics == UNKNOWN && !facts->request.plan.nics.count) {
            judge_symmetry(judge, node);
            judge_only_interface(judge, node);
        }
        if (!node->health.examined)
            judge_rdma_access(judge, node);
        judge_rates(judge, node, least.nic_gbit, usual_gbit);
        rate_is_ordered |= !isnan(least.nic_gbit);
    }
    if (!rate_is_ordered)
        judge_capability(judge, examples_node, example, usual_gbit);
    judge_doubt(judge);
}
