/* Reads the lists in NCCL_IB_HCA and NCCL_SOCKET_IFNAME by NCCL's rules. */
#pragma once

#include "base/memory.h"

/* Whether the list selects a device or interface. An empty or NULL list selects all of them. */
bool nccl_selects(const char *value, const char *name);
/* Whether one entry of a list matches a device or interface. `exact` is for a list that starts with "=". */
bool nccl_entry_matches(const char *entry, bool exact, const char *name);
/* Splits a list into its entries. Returns whether the list excludes them, as one that starts with "^" does. */
bool nccl_list_read(const char *value, string_list *entries, bool *exact);
