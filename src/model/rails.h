/* Matches the NICs of different nodes into rails, and finds the GPU that each NIC serves. */
#pragma once

#include "model/inventory.h"

/* Sorts each node's NICs by rail, with NULL where a node has no NIC on a rail. All lists end up equally long. NICs are
 * on the same rail if they share a subnet that each node has only once. The others are matched by their position on the
 * PCI bus. */
void rails_match(nic_list *nodes, size_t count);
/* The index of the GPU that is nearest to the NIC at `index`. NICs that are equally near to several GPUs are spread
 * evenly over them. */
size_t rails_nearest_gpu(const struct inventory *node, const nic_list *nics, size_t index);
/* Whether the PCI tree shows the NIC to be equally near to several GPUs. */
bool rails_nic_is_shared(const struct inventory *node, const struct nic *nic);
/* Describes the distance between two devices, given their PCI paths. The words go before the second device's name. */
const char *rails_distance(const char *path, const char *other);
