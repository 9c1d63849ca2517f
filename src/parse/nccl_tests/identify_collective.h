/* Working out what a table measured, where its log does not say: the collective, the ranks and the nodes. */
#pragma once

#include "model/sweep.h"

/* What a log gave beside the rows. */
struct clues {
    int named;          /* the collective that nccl-tests itself named, or -1 */
    int hinted;         /* one from a command line near it, or -1 */
    int64_t nccl_ranks; /* from NCCL's debug lines, or -1 */
    bool has_redop;     /* the header has that column */
    bool counts_wrong;  /* it has #wrong, and so is from 2022 or later */
};

/* Sets collective or candidates, ranks, groups, nodes and node_count, or leaves them unknown. It never guesses. */
void identify_sweep(struct sweep *sweep, const struct clues *clues);
