/* A fabric whose rails do not reach each other.
 *
 * With P2P and shared memory off, NCCL treats each GPU as a node of its own with the NIC next to it. So the ring of the
 * transports check within one node goes from each rail to the next, which such a fabric cannot carry. */
#pragma once

#include "judge/findings.h"

/* Whether the sweep is that ring, it stopped in the network before its first row, and it worked on no other node. */
bool sweep_stopped_between_rails(const struct facts *facts, const struct sweep *sweep);
/* True for such a sweep, which then needs no other judging. */
bool judge_stop_between_rails(struct judge *judge, struct sweep *sweep, const char *label);
