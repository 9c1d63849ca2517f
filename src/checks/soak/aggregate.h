/* Sums the soak's judged rounds up into records, whose number follows the cluster's size and not the duration. */
#pragma once

#include "model/result.h"

struct soak_aggregate {
    double duration_s;
    void (*emit)(void *owner, json_t *fields); /* of a soak record; it takes the reference */
    void *owner;

    struct soak_window window;
    real_list tflops, busbw_gbs[COLLECTIVE_COUNT]; /* of the window */
    double span_start_s;
    json_t *sums;           /* of the span: each part's node, device, sum and count */
    json_t *network_sweeps; /* of the span, by node */
    LIST(struct held_fault) faults;
    json_t *fault_indexes;
    int64_t round;
};

/* `from_s` is how far earlier leads got. */
void soak_aggregate_open(struct soak_aggregate *soak_aggregate, double duration_s, double from_s,
                         void (*emit)(void *, json_t *), void *owner);
/* One step of a round, as judge_round gave it. A fault's first times are sent at once. */
void soak_aggregate_add(struct soak_aggregate *soak_aggregate, const struct result *step, const struct moment *when);
void soak_aggregate_end_round(struct soak_aggregate *soak_aggregate, const struct moment *when);
/* Sends what is left, and frees it. */
void soak_aggregate_close(struct soak_aggregate *soak_aggregate);
