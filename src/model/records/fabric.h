/* What the links check concluded about the network, as result.json holds it. */
#pragma once

#include "model/records/links.h"

struct rail_result {
    int64_t rail, ports, leaves;
    int64_t pairs, crossing_pairs; /* that were measured */
    double line_gbit, usual_gbs, bisection_gbs;
    bool at_line_rate;
};

/* What the rounds across leaves proved of one leaf's uplink, in its worse direction. */
struct uplink_result {
    int64_t rail;
    char *leaf;
    int64_t ports;
    double proved_gbs;
    double proved_share; /* of what was ordered for these ports, or of their full rate if no ratio was ordered */
};

struct fabric {
    int64_t rounds;
    double noise;
    LIST(struct rail_result) rails;
    LIST(struct uplink_result) uplinks;
    LIST(struct port) ports;
};

extern const struct shape uplink_shape, fabric_shape;
