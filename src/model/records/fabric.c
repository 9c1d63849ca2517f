#include "model/records/fabric.h"

#define RAIL(...) FIELD(struct rail_result, __VA_ARGS__)
static const struct shape rail_shape = {
    .size = sizeof(struct rail_result),
    .fields =
        SHAPE_FIELDS(RAIL(rail, INT), RAIL(ports, INT, .most = 1e6), RAIL(leaves, INT, .most = 1e6),
                     RAIL(pairs, INT, .most = 1e12), RAIL(crossing_pairs, INT, .most = 1e12), RAIL(line_gbit, REAL),
                     RAIL(usual_gbs, REAL), RAIL(at_line_rate, BOOL), RAIL(bisection_gbs, REAL)),
};

#define UPLINK(...) FIELD(struct uplink_result, __VA_ARGS__)
const struct shape uplink_shape = {
    .size = sizeof(struct uplink_result),
    .fields = SHAPE_FIELDS(UPLINK(rail, INT), UPLINK(leaf, TEXT, .must_be_known = true),
                           UPLINK(ports, INT, .most = 1e6), UPLINK(proved_gbs, REAL), UPLINK(proved_share, REAL)),
};

#define FABRIC(...) FIELD(struct fabric, __VA_ARGS__)
const struct shape fabric_shape = {
    .size = sizeof(struct fabric),
    .fields = SHAPE_FIELDS(FABRIC(rounds, INT), FABRIC(noise, REAL),
                           FABRIC(rails, RECORD, .list = true, .shape = &rail_shape),
                           FABRIC(uplinks, RECORD, .list = true, .shape = &uplink_shape),
                           FABRIC(ports, RECORD, .list = true, .shape = &port_shape)),
};
