/* Infers the collective, the ranks and the nodes of a table whose log does not state them. */
#pragma once

#include "model/sweep.h"

/* What the log says outside the rows. */
struct table_hints {
    int named;          /* the collective that nccl-tests itself named, or -1 */
    int hinted;         /* the collective in a command line near the table, or -1 */
    int64_t nccl_ranks; /* from NCCL's debug lines, or -1 */
    bool has_redop;     /* the header has that column */
    bool counts_wrong;  /* it has #wrong, and so is from 2022 or later */
};

/* Sets collective or candidates, ranks, groups, nodes and node_count, or leaves them unknown. It never guesses. */
void identify_sweep(struct sweep *sweep, const struct table_hints *hints);
