/* Decides which ports to pair next, from the readings so far. It is a pure function, like the judge. */
#pragma once

#include "model/facts.h"

/* Both directions are measured. With a duplex purpose they run at once, and otherwise `first` sends first. */
struct pairing {
    size_t first, second;
    enum purpose purpose;
    bool longer; /* it runs for LONGER_FACTOR times the plan's duration */
    int again;   /* the purpose for which the pair is repeated at the end of the round, or UNKNOWN */
};

typedef LIST(struct pairing) pairing_list;

/* Adds the pairs of the next round, in which no port is paired twice. It adds none if the check is done. */
void links_plan_round(const struct facts *facts, const struct catalog *catalog, pairing_list *round);
