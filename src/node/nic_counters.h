/* A NIC's counters of bytes, errors, discards, retransmissions, pauses and link drops. */
#pragma once

#include "model/inventory.h"
#include "model/records/links.h"

/* The counters that could be read, as an object of numbers by name. `interface` is an RDMA device's, or NULL. */
json_t *counters_read(const char *nic, enum nic_kind kind, const char *interface);
/* Fills a tally that has been initialised with what they gained. */
void counters_compare(const json_t *before, const json_t *after, struct counter_deltas *gain);
