/* A NIC's counters of bytes, errors, discards, retransmissions, pauses and link drops. */
#pragma once

#include "model/inventory.h"
#include "model/records/links.h"

/* The counters that could be read, as an object of numbers by name. `interface` is the network interface of an RDMA
 * device, or NULL. */
json_t *counters_read(const char *nic, enum nic_kind kind, const char *interface);
/* Adds the increase of the counters to `deltas`, which must be initialised. */
void counters_compare(const json_t *before, const json_t *after, struct counter_deltas *deltas);
