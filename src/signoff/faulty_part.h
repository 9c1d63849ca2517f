/* Follows a faulty part through later runs, in which it may have been moved, replaced or soaked. */
#pragma once

#include "signoff/signoff_state.h"

/* Hardware that can be moved out of the faulty part, and may take the fault along: a NIC's cable, or a node's device.
 */
struct component {
    const char *identity;
    const struct part *place; /* where a run last saw it */
};

struct suspect {
    const struct finding *finding;
    const struct part *part; /* in the run of the finding */
    struct seen_part latest;
    LIST(struct component) components;
    bool replaced;
};

void suspect_open(struct suspect *suspect, const struct signoff *signoff, size_t run, const struct finding *finding);
void suspect_close(struct suspect *suspect);
/* Call it for each later run in turn. */
void suspect_follow(struct suspect *suspect, const struct signoff *signoff, size_t run);
bool suspect_has_moved(const struct suspect *suspect);
/* Whether the component is now outside the suspect. */
bool component_has_left(const struct suspect *suspect, const struct component *component);
/* Whether the later run soaked the part, and every component that has left it, for that long. */
bool suspect_is_soaked(const struct suspect *suspect, const struct rerun *rerun, double soak_s);
