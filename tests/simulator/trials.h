/* Seeded trials. Each makes a random fabric with random faults, and scores the findings against the truth. */
#pragma once

#include "base/text.h"
#include "sim_fabric.h"

enum trial_kind {
    TRIAL_HEALTHY,
    TRIAL_UNEVEN_NICS, /* healthy, with NICs that are up to 5% slow */
    TRIAL_COLLISIONS,  /* healthy, with routes that collide */
    TRIAL_STARVED,     /* healthy, with nodes that lack CPU time */
    TRIAL_SLOW_NICS,
    TRIAL_INTERMITTENT,
    TRIAL_SLOW_UPLINKS,
    TRIAL_MIXED, /* slow NICs, intermittent NICs and a slow uplink together */
    TRIAL_KINDS
};

/* `count` cases out of `of`. */
struct ratio {
    int64_t count, of;
};

struct score {
    int64_t trials;
    struct ratio marginal_named; /* NICs that are 7% slow, at 1% of noise */
    struct ratio slow_named;     /* NICs that are slower */
    struct ratio halved_passed;  /* NICs that were twice at half speed or less, with a healthy partner on a good path */
    struct ratio halved_named;
    struct ratio thin_passed; /* trials with an uplink at 40% of its planned load or less, that exit 0 */
    struct ratio group_named; /* those without a topology whose finding has exactly the nodes of one side */
    struct ratio nics_blamed, uplinks_blamed; /* that are healthy */
    struct ratio healthy_passed;              /* trials of TRIAL_HEALTHY */
    int64_t healthy_rounds, rounds;           /* the most that one of those took, and that any trial took */
    double thinking_s;                        /* in the slowest trial */
};

/* Returns false if a part was wrongly passed or blamed, or if a healthy fabric did not pass within six rounds. Unless
 * `description` is NULL, it gets the fabric and the findings in words. */
bool trial_run(const struct catalog *catalog, size_t nodes, uint64_t seed, struct score *score,
               struct text *description);
/* Eight rails, with a quarter of the nodes faulty. */
void trial_run_largest(const struct catalog *catalog, size_t nodes, struct score *score);
/* A number of nodes from 2 to `most`, spread evenly on a logarithmic scale. */
size_t trial_nodes(uint64_t seed, size_t most);
