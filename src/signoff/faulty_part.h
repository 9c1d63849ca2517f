/* Following the part that a fault was found in through later runs, where it may have been moved, replaced or soaked. */
#pragma once

#include "signoff/signoff_state.h"

/* Something that may carry the fault away from its part: a NIC's cable, or a device of a node. */
struct carrier {
    const char *identity;
    const struct part *place; /* where a run last saw it */
};

struct suspect {
    const struct finding *finding;
    const struct part *part; /* in the run of the finding */
    struct sighting latest;
    LIST(struct carrier) carriers;
    bool replaced;
};

void suspect_open(struct suspect *suspect, const struct signoff *signoff, size_t run, const struct finding *finding);
void suspect_close(struct suspect *suspect);
/* Call it for each later run in turn. */
void suspect_follow(struct suspect *suspect, const struct signoff *signoff, size_t run);
bool suspect_has_moved(const struct suspect *suspect);
/* Whether a carrier is now outside the suspect. */
bool carrier_has_left(const struct suspect *suspect, const struct carrier *carrier);
/* Whether the later run soaked the part, and every carrier that has left it, for that long. */
bool suspect_is_soaked(const struct suspect *suspect, const struct rerun *rerun, double soak_s);
