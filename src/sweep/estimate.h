/* How long sweeps take, for the dry run. */
#pragma once

#include "report/dry_run.h"

#define SMALL_MESSAGE_S 50e-6

double sweep_estimate_s(const struct dry_run *dry_run, const struct sweep_plan *sizes, enum collective collective,
                        int64_t nodes);
/* Adds a step for one sweep, with the plan's single-node sizes if `nodes` is 1, or else its multi-node sizes. */
void sweep_add_step(struct dry_run *dry_run, enum collective collective, int64_t nodes);
/* The number of rounds that sweep_pairs takes. */
double sweep_pair_rounds(const struct dry_run *dry_run);
