#include "model/fabric_card.h"

#include <string.h>

#include "base/text.h"
#include "model/nic_roles.h"

/* The board ids of the ConnectX-7 that is built into an HGX B200 and an HGX B300, from scitix/sichek. */
static const char *const nvswitch_boards[] = {"MT_0000001121", "NVD0000000079", NULL};
#define NVSWITCH_PORT_GBIT 100

size_t nic_survey_gpus_near(const struct nic_survey *survey, const char *path)
{
    size_t count = 0;
    EACH (gpu, &survey->gpus)
        count += pci_share_a_switch(*gpu, path);
    return count;
}

/* For a cloud that gives the card another board id. Only root can read the card's own word on it. */
static bool looks_like_nvswitch_port(const struct nic_survey *survey, const struct nic *nic)
{
    const char *gpu = survey->node->gpus.count ? survey->node->gpus.at->model : NULL;
    if (!gpu || !contains_any(gpu, (const char *[]){" B200", " B300", NULL}) || nic->kind != NIC_INFINIBAND ||
        nic->gbit != NVSWITCH_PORT_GBIT || survey->ordered_gbit <= NVSWITCH_PORT_GBIT ||
        nic_survey_gpus_near(survey, nic->pci_path))
        return false;
    EACH (other, &survey->node->nics)
        if (nic_is_same_card(other, nic) && other->gbit > nic->gbit)
            return false;
    return true;
}

static bool manages_nvswitches(const struct nic_survey *survey, const struct nic *nic)
{
    EACH (port, &survey->node->nics)
        if ((port == nic || pci_share_a_card(port->pci, nic->pci)) &&
            (port->marked_for_nvswitches || (port->board && name_index(nvswitch_boards, port->board) >= 0) ||
             looks_like_nvswitch_port(survey, port)))
            return true;
    return false;
}

const struct machine *platform_machine_of_type(const struct platform *platform, const char *type)
{
    EACH (machine, &platform->machines)
        if (streq(machine->type, type))
            return machine;
    return NULL;
}

/* The plan's figures come first. A platform's count only where all of its machines that this node could be agree. */
static void read_order(struct nic_survey *survey)
{
    const struct platform *platform = &survey->request->platform;
    const struct machine *order = &survey->request->plan.expect.machine;
    const struct machine *named = platform_machine_of_type(platform, survey->node->health.product);
    const struct machine *first = named ? named : platform->machines.at;
    survey->ordered_nics = first ? first->nics : UNKNOWN;
    survey->ordered_gbit = first ? first->nic_gbit : NAN;
    EACH (machine, &platform->machines) {
        survey->ordered_nics = named || machine->nics == survey->ordered_nics ? survey->ordered_nics : UNKNOWN;
        survey->ordered_gbit = named || machine->nic_gbit == survey->ordered_gbit ? survey->ordered_gbit : NAN;
    }
    survey->ordered_nics = order->nics != UNKNOWN ? order->nics : survey->ordered_nics;
    survey->ordered_gbit = isnan(order->nic_gbit) ? survey->ordered_gbit : order->nic_gbit;
}

void nic_survey_open(struct nic_survey *survey, const struct inventory *node, const struct request *request)
{
    const struct setting *choice = inventory_hca_choice(node);
    *survey = (struct nic_survey){.node = node, .request = request, .nccl_choice = choice ? choice->value : NULL};
    read_order(survey);
    EACH (path, &node->pci_gpu_paths)
        *PUSH(&survey->gpus) = *path;
    for (size_t i = 0; !node->pci_gpu_paths.count && i < MAX(node->gpus.count, node->pci_gpus.count); i++)
        *PUSH(&survey->gpus) = i < node->gpus.count ? node->gpus.at[i].pci_path : NULL;
    EACH (nic, &node->nics)
        if (nic->kind > NIC_IP && !manages_nvswitches(survey, nic))
            *PUSH(&survey->ports) = nic;
}

void nic_survey_close(struct nic_survey *survey)
{
    list_free(&survey->gpus);
    list_free(&survey->ports);
}

/* The ports of a node that are on one kind of card. */
struct card {
    const struct nic *fastest;
    size_t active, near_gpus;
    size_t enabled;     /* active or not */
    size_t due;         /* active, or down and evidently meant to be up */
    size_t unmanaged;   /* cabled, and waiting for a subnet manager */
    size_t for_control; /* under the control interface */
    size_t chosen;      /* by NCCL_IB_HCA */
};

static struct card count_ports(const struct nic_survey *survey, const struct nic *example)
{
    struct card card = {.fastest = example};
    size_t down_infiniband = 0;
    EACH (each, &survey->ports) {
        const struct nic *nic = *each;
        if (!nic_is_same_card(nic, example) || nic_is_disabled(nic))
            continue;
        bool near = nic_survey_gpus_near(survey, nic->pci_path), due = nic->up || near || nic_lacks_manager(nic);
        if (nic->up && (!card.fastest->up || nic->gbit > card.fastest->gbit))
            card.fastest = nic;
        card.enabled++;
        card.active += nic->up;
        card.near_gpus += near;
        card.due += due;
        card.unmanaged += nic_lacks_manager(nic);
        card.for_control += nic->up && nic_carries_control(survey->node, nic) && !near;
        card.chosen += survey->nccl_choice && nccl_selects(survey->nccl_choice, nic->name);
        down_infiniband += !due && nic->kind == NIC_INFINIBAND;
    }
    /* A virtual machine may hide the PCI tree. Nobody fits an InfiniBand port for each of many GPUs as a spare. */
    if (survey->gpus.count >= 4 && card.enabled >= survey->gpus.count)
        card.due += down_infiniband;
    return card;
}

/* Whether the order or NCCL_IB_HCA points at another card, whose ports are active. */
static bool is_passed_over(const struct nic_survey *survey, const struct card *card)
{
    EACH (nic, &survey->ports) {
        if (!(*nic)->up)
            continue;
        struct card other = count_ports(survey, *nic);
        if ((other.chosen && !card->chosen) ||
            ((int64_t)other.active == survey->ordered_nics && (int64_t)card->enabled != survey->ordered_nics))
            return true;
    }
    return false;
}

static bool has_active_port(const struct nic_survey *survey)
{
    EACH (nic, &survey->ports)
        if ((*nic)->up)
            return true;
    return false;
}

/* A card without an active port is either a spare or a fabric that is down as a whole. */
static bool is_fabric_that_is_down(const struct nic_survey *survey, const struct card *card)
{
    if (card->enabled && request_expects_fabric(survey->request) && !has_active_port(survey))
        return true;
    return (card->unmanaged || (card->due && 2 * card->due >= survey->gpus.count)) && !is_passed_over(survey, card);
}

/* Azure shows a virtual machine's Ethernet as one RoCE port, which a pod is not given. */
static bool is_blocked_ethernet(const struct nic_survey *survey, const struct card *card)
{
    const struct inventory *node = survey->node;
    return card->enabled == 1 && card->fastest->kind == NIC_ROCE && !card->near_gpus && node->health.virtual &&
           survey->gpus.count && nic_is_blocked(node, card->fastest) && !request_expects_fabric(survey->request);
}

/* The first that differs decides between two cards. */
enum { RANK_EFA, RANK_CAPACITY, RANK_NOT_FOR_CONTROL, RANK_ACTIVE, RANK_NEAR_GPUS, RANK_PLATFORM, RANK_COUNT };

static void rank_card(const struct nic_survey *survey, const struct card *card, double rank[RANK_COUNT])
{
    int kind = card->fastest->kind, fabric = survey->request->platform.fabric;
    double gbit = card->fastest->gbit;
    /* A port that is down shows no rate, so it is taken to be as fast as any other. */
    EACH (nic, &survey->ports)
        gbit = card->active ? gbit : fmax(gbit, (*nic)->gbit);
    rank[RANK_EFA] = kind == NIC_EFA;
    rank[RANK_NOT_FOR_CONTROL] = !card->for_control;
    rank[RANK_CAPACITY] = (double)(card->due ? card->due : card->enabled) * (gbit > 0 ? gbit : 1);
    rank[RANK_ACTIVE] = card->active > 0;
    rank[RANK_NEAR_GPUS] = (double)card->near_gpus;
    rank[RANK_PLATFORM] = kind == (fabric == FABRIC_ROCE ? NIC_ROCE : NIC_INFINIBAND);
}

static bool ranks_higher(const double rank[RANK_COUNT], const double other[RANK_COUNT])
{
    for (size_t i = 0; i < RANK_COUNT; i++)
        if (rank[i] != other[i])
            return rank[i] > other[i];
    return false;
}

static bool is_first_of_its_card(const struct nic_survey *survey, const struct nic *nic)
{
    const struct nic **first = survey->ports.at;
    while (!nic_is_same_card(*first, nic))
        first++;
    return *first == nic;
}

const struct nic *nic_survey_fabric_card(const struct nic_survey *survey)
{
    const struct nic *best = NULL;
    double best_rank[RANK_COUNT] = {0}, rank[RANK_COUNT];
    EACH (nic, &survey->ports) {
        if (!is_first_of_its_card(survey, *nic))
            continue;
        struct card card = count_ports(survey, *nic);
        if (card.active ? is_blocked_ethernet(survey, &card) : !is_fabric_that_is_down(survey, &card))
            continue;
        rank_card(survey, &card, rank);
        if (!best || ranks_higher(rank, best_rank)) {
            best = card.fastest;
            memcpy(best_rank, rank, sizeof rank);
        }
    }
    return best;
}
