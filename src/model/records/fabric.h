/* What the links check concluded about the network, as result.json holds it. */
#pragma once

#include "model/records/links.h"

struct rail_result {
    int64_t rail, ports, leaves;
    int64_t pairs, crossing_pairs; /* the pairs that were measured, and those of them across leaves */
    double line_gbit, usual_gbs, bisection_gbs;
    bool at_line_rate;
};

/* The most that one leaf's uplink was seen to carry, in its slower direction. */
struct uplink_result {
    int64_t rail;
    char *leaf;
    int64_t ports;
    double proved_gbs;
    /* As a share of its ports' full rate, divided by the plan's oversubscription if it has one. */
    double proved_share;
};

struct fabric {
    int64_t rounds;
    double noise;
    LIST(struct rail_result) rails;
    LIST(struct uplink_result) uplinks;
    LIST(struct port) ports;
};

extern const struct shape uplink_shape, fabric_shape;
