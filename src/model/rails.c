#include "model/rails.h"

#include <string.h>

#include "base/text.h"

/* Sorts by PCI address. If any NIC has no address, they all stay in the order of their names. */
static void sort_by_bus(nic_list *nics)
{
    EACH (nic, nics)
        if (!(*nic)->pci)
            return;
    for (size_t i = 1; i < nics->count; i++) {
        for (size_t at = i; at && strcmp(nics->at[at]->pci, nics->at[at - 1]->pci) < 0; at--) {
            const struct nic *kept = nics->at[at];
            nics->at[at] = nics->at[at - 1];
            nics->at[at - 1] = kept;
        }
    }
}

/* The ways of matching NICs across nodes, the most reliable first. */
enum match_by { BY_SUBNET, BY_ADDRESS, BY_NAME, BY_ORDER };

static const char *match_key(const struct nic *nic, enum match_by match_by)
{
    return match_by == BY_SUBNET ? nic->subnet : match_by == BY_ADDRESS ? nic->pci : nic->name;
}

static size_t count_equal(const nic_list *nics, const struct nic *nic, enum match_by match_by)
{
    size_t count = 0;
    EACH (other, nics)
        count += streq(match_key(*other, match_by), match_key(nic, match_by));
    return count;
}

static void match_node(const nic_list *reference, nic_list *nics)
{
    AUTO_FREE bool *placed = xcalloc(nics->count, sizeof *placed);
    nic_list matched = {0};
    while (matched.count < reference->count)
        *PUSH(&matched) = NULL;
    for (enum match_by match_by = BY_SUBNET; match_by <= BY_ORDER; match_by++) {
        /* If no NIC is missing, their order is more reliable, because names are assigned at boot and addresses by the
         * BIOS. */
        if (nics->count == reference->count && (match_by == BY_ADDRESS || match_by == BY_NAME))
            continue;
        for (size_t i = 0; i < nics->count; i++) {
            const struct nic *nic = nics->at[i];
            bool unique = count_equal(nics, nic, match_by) == 1 && count_equal(reference, nic, match_by) == 1;
            for (size_t rail = 0; rail < reference->count && !placed[i]; rail++) {
                placed[i] = !matched.at[rail] &&
                            (match_by == BY_ORDER ||
                             (unique && streq(match_key(nic, match_by), match_key(reference->at[rail], match_by))));
                matched.at[rail] = placed[i] ? nic : matched.at[rail];
            }
        }
    }
    list_free(nics);
    *nics = matched;
}

void rails_match(nic_list *nodes, size_t count)
{
    const nic_list *reference = nodes;
    for (size_t i = 0; i < count; i++) {
        sort_by_bus(&nodes[i]);
        reference = nodes[i].count > reference->count ? &nodes[i] : reference;
    }
    for (size_t i = 0; i < count; i++)
        if (&nodes[i] != reference)
            match_node(reference, &nodes[i]);
}

/* The set of GPUs that are nearest to the NIC, with one bit for each of the first 64. */
static uint64_t nearest_gpus(const struct inventory *node, const struct nic *nic)
{
    uint64_t nearest = 0;
    size_t most = 0;
    for (size_t i = 0; i < MIN(node->gpus.count, 64); i++) {
        size_t shared = pci_shared_bridges(nic->pci_path, node->gpus.at[i].pci_path);
        nearest = (shared > most ? 0 : nearest) | (uint64_t)(shared >= most) << i;
        most = MAX(most, shared);
    }
    return nearest;
}

size_t rails_nearest_gpu(const struct inventory *node, const nic_list *nics, size_t index)
{
    uint64_t nearest = nearest_gpus(node, nics->at[index]);
    size_t sharers = 1, before = 0;
    for (size_t i = 0; i < nics->count; i++) {
        bool shares = i != index && nics->at[i] && nearest_gpus(node, nics->at[i]) == nearest;
        sharers += shares;
        before += shares && i < index;
    }
    for (size_t skip = before * (size_t)__builtin_popcountll(nearest) / sharers; skip; skip--)
        nearest &= nearest - 1;
    return nearest ? (size_t)__builtin_ctzll(nearest) : 0;
}

bool rails_nic_is_shared(const struct inventory *node, const struct nic *nic)
{
    return nic->pci_path && __builtin_popcountll(nearest_gpus(node, nic)) > 1;
}

const char *rails_distance(const char *path, const char *other)
{
    size_t shared = pci_shared_bridges(path, other);
    return shared > 1 ? "on the PCIe switch of" : shared ? "through the CPU from" : "on another root complex than";
}
