/* Whether two runs saw the same hardware, by its UUIDs, GUIDs, MACs and serial numbers. */
#pragma once

#include "judge/table.h"

enum sameness { IDENTITY_UNKNOWN, IDENTITY_SAME, IDENTITY_OTHER };

/* Where a run saw each identity. */
struct identities {
    const struct table *table;
    struct map nodes; /* the index of the node with each identity; UNKNOWN if several nodes share it */
};

/* It also sets the identities of the table's parts. */
void identities_open(struct identities *identities, struct table *table);
void identities_close(struct identities *identities);
/* The GPU or NIC that has this identity or this cable; NULL if there is none. */
const struct part *identities_find(const struct identities *identities, const char *identity);
/* Compares two parts of one kind. A NIC with a different cable is a different part. A node is different if its serial
 * number is, or if it has kept none of its parts. */
enum sameness identities_compare(const struct identities *of_before, const struct part *before,
                                 const struct identities *of_after, const struct part *after);
