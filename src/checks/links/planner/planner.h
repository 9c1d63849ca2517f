/* Which ports to pair next, given the readings so far. It is a pure function, as the judge is. */
#pragma once

#include "model/facts.h"

/* Both directions are measured: at once if the purpose is a duplex one, and otherwise with `first` sending first. */
struct pairing {
    size_t first, second;
    enum purpose purpose;
    bool longer; /* for LONGER_FACTOR times the plan's duration */
    int again;   /* the purpose for which the pair is repeated at the end of the round, or UNKNOWN */
};

typedef LIST(struct pairing) pairing_list;

/* Adds the next round, in which no port is paired twice. None if the check is done. */
void rounds_plan(const struct facts *facts, const struct catalog *catalog, pairing_list *round);
