/* What sweep.c shares with the files that add one sweep's findings. */
#pragma once

#include "judge/findings.h"
#include "sweep/judge/bandwidth.h"

struct judged_sweep {
    struct judge *judge;
    struct sweep *sweep;
    const char *label; /* names the sweep in evidence */
    const char *node;  /* the sweep's only node, or NULL */
};

/* wrong_results.c */
void judge_sweep_results(const struct judged_sweep *it, enum bandwidth_outcome outcome);
/* bandwidth_findings.c */
void judge_sweep_bandwidth(const struct judged_sweep *it, const struct bandwidth *bandwidth);
