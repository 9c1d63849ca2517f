#include "model/rails.h"

#include <string.h>

#include "base/text.h"

/* Stable, so that NICs without an address keep the order of their names. */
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

enum clue { BY_SUBNET, BY_ADDRESS, BY_NAME, BY_ORDER };

static const char *clue_of(const struct nic *nic, enum clue clue)
{
    return clue == BY_SUBNET ? nic->subnet : clue == BY_ADDRESS ? nic->pci : nic->name;
}

static size_t count_alike(const nic_list *nics, const struct nic *nic, enum clue clue)
{
    size_t count = 0;
    EACH (other, nics)
        count += streq(clue_of(*other, clue), clue_of(nic, clue));
    return count;
}

static void match_node(const nic_list *pattern, nic_list *nics)
{
    AUTO_FREE bool *placed = xcalloc(nics->count, sizeof *placed);
    nic_list matched = {0};
    while (matched.count < pattern->count)
        *PUSH(&matched) = NULL;
    for (enum clue clue = BY_SUBNET; clue <= BY_ORDER; clue++) {
        /* Between whole sets the order is the surer clue: names are dealt out at boot, and addresses by the BIOS. */
        if (nics->count == pattern->count && (clue == BY_ADDRESS || clue == BY_NAME))
            continue;
        for (size_t i = 0; i < nics->count; i++) {
            const struct nic *nic = nics->at[i];
            bool telling = count_alike(nics, nic, clue) == 1 && count_alike(pattern, nic, clue) == 1;
            for (size_t rail = 0; rail < pattern->count && !placed[i]; rail++) {
                placed[i] =
                    !matched.at[rail] &&
                    (clue == BY_ORDER || (telling && streq(clue_of(nic, clue), clue_of(pattern->at[rail], clue))));
                matched.at[rail] = placed[i] ? nic : matched.at[rail];
            }
        }
    }
    list_free(nics);
    *nics = matched;
}

void rails_match(nic_list *nodes, size_t count)
{
    const nic_list *pattern = nodes;
    for (size_t i = 0; i < count; i++) {
        sort_by_bus(&nodes[i]);
        pattern = nodes[i].count > pattern->count ? &nodes[i] : pattern;
    }
    for (size_t i = 0; i < count; i++)
        if (&nodes[i] != pattern)
            match_node(pattern, &nodes[i]);
}

/* As bits, of the first 64. */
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
