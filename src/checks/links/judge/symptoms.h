/* Chooses the cause of a finding from the way in which the readings went wrong. */
#pragma once

#include "checks/links/analysis/analysis.h"

/* Counts of slow and failed readings, by kind. */
struct symptoms {
    int slow, lossy, dead, stalled;
    int resending;      /* the slow ones in which the port had to retransmit packets */
    const char *detail; /* the error of one that failed */
};

void symptoms_add(struct symptoms *symptoms, const struct reading *reading);
const char *symptoms_cause(const struct symptoms *symptoms);
/* Takes two scores. Returns whether sending from host memory recovers most of the rate that is missing from the GPU. */
bool is_fast_from_host(double from_host, double from_gpu);
