#include "signoff/identity.h"

#include <string.h>

#include "base/text.h"

/* A result of format 1 has a GPU's UUID only if `doctor` ran. */
static const char *gpu_identity(const struct inventory *node, const struct gpu *gpu)
{
    EACH (health, &node->health.gpus)
        if (!gpu->uuid && health->pci && inventory_gpu_at(node, health->pci) == gpu)
            return health->uuid;
    return gpu->uuid;
}

/* A pod's or a container's interface gets a new MAC each time that it is made. */
static const char *nic_identity(const struct request *request, const struct inventory *node, const struct nic *nic)
{
    bool in_pod = streq(request->launcher, "kubernetes") || (node->health.in_container && !nic->pci);
    bool unset = !nic->guid || !nic->guid[strspn(nic->guid, "0x:")];
    return unset || (nic->kind == NIC_IP && in_pod) ? NULL : nic->guid;
}

static void note(struct identities *identities, const char *identity, int64_t node)
{
    map_put(&identities->nodes, identity, map_get(&identities->nodes, identity, node) == node ? node : UNKNOWN);
}

static const char *if_unique(const struct identities *identities, const char *identity)
{
    return map_get(&identities->nodes, identity, UNKNOWN) >= 0 ? identity : NULL;
}

static void identify_parts(const struct identities *identities, struct part *node)
{
    const struct inventory *inventory = node->inventory;
    node->identity = if_unique(identities, inventory->health.serial);
    EACH (gpu, &inventory->gpus)
        part_add_device(node, PART_GPU, gpu->name)->identity = if_unique(identities, gpu_identity(inventory, gpu));
    EACH (nic, &inventory->nics) {
        struct part *part = part_device(node, PART_NIC, nic->name);
        if (part) {
            part->identity = if_unique(identities, nic_identity(&identities->table->result->request, inventory, nic));
            part->cable = if_unique(identities, nic->cable);
        }
    }
}

void identities_open(struct identities *identities, struct table *table)
{
    *identities = (struct identities){.table = table};
    EACH (node, &table->cluster.parts) {
        int64_t index = node - table->cluster.parts.at;
        if (!node->inventory)
            continue;
        note(identities, node->inventory->health.serial, index);
        EACH (gpu, &node->inventory->gpus)
            note(identities, gpu_identity(node->inventory, gpu), index);
        EACH (nic, &node->inventory->nics) {
            note(identities, nic_identity(&table->result->request, node->inventory, nic), index);
            note(identities, nic->cable, index);
        }
    }
    EACH (node, &table->cluster.parts)
        if (node->inventory)
            identify_parts(identities, node);
}

void identities_close(struct identities *identities)
{
    map_free(&identities->nodes);
}

const struct part *identities_find(const struct identities *identities, const char *identity)
{
    int64_t index = map_get(&identities->nodes, identity, UNKNOWN);
    if (index < 0)
        return NULL;
    EACH (device, &identities->table->cluster.parts.at[index].parts)
        if (streq(device->identity, identity) || streq(device->cable, identity))
            return device;
    return NULL;
}

/* The identities of a node's GPUs, RDMA ports and other interfaces. A run may have read only some of these kinds. */
struct node_identities {
    LIST(const char *) of[3];
};

static void node_identities_free(struct node_identities *all)
{
    for (size_t kind = 0; kind < COUNT_OF(all->of); kind++)
        list_free(&all->of[kind]);
}

static void list_identities(const struct identities *identities, const struct inventory *node,
                            struct node_identities *all)
{
    EACH (gpu, &node->gpus)
        if (if_unique(identities, gpu_identity(node, gpu)))
            *PUSH(&all->of[0]) = gpu_identity(node, gpu);
    EACH (nic, &node->nics)
        if (if_unique(identities, nic_identity(&identities->table->result->request, node, nic)))
            *PUSH(&all->of[nic->kind == NIC_IP ? 2 : 1]) = nic->guid;
}

static enum sameness compare_nodes(const struct identities *of_before, const struct inventory *before,
                                   const struct identities *of_after, const struct inventory *after, bool same_serial)
{
    AUTO(node_identities_free) struct node_identities then = {0}, now = {0};
    enum sameness sameness = IDENTITY_UNKNOWN;
    list_identities(of_before, before, &then);
    list_identities(of_after, after, &now);
    for (size_t kind = 0; kind < COUNT_OF(then.of); kind++) {
        for (size_t i = 0; i < then.of[kind].count; i++) {
            for (size_t j = 0; j < now.of[kind].count; j++) {
                if (streq(then.of[kind].at[i], now.of[kind].at[j]))
                    return IDENTITY_SAME;
                /* A machine keeps its serial number when its board of GPUs is replaced. */
                sameness = !kind && same_serial ? sameness : IDENTITY_OTHER;
            }
        }
    }
    return sameness;
}

enum sameness identities_compare(const struct identities *of_before, const struct part *before,
                                 const struct identities *of_after, const struct part *after)
{
    bool both_known = before->identity && after->identity;
    if ((both_known && !streq(before->identity, after->identity)) ||
        (before->cable && after->cable && !streq(before->cable, after->cable)))
        return IDENTITY_OTHER;
    /* Machines whose serial number was never set all have the same, so an equal one proves less than their parts. */
    enum sameness of_parts = before->inventory && after->inventory
                                 ? compare_nodes(of_before, before->inventory, of_after, after->inventory, both_known)
                                 : IDENTITY_UNKNOWN;
    return of_parts == IDENTITY_UNKNOWN && both_known ? IDENTITY_SAME : of_parts;
}
