/* Detects a fabric whose rails do not reach each other.
 *
 * With P2P and shared memory off, NCCL treats each GPU as a separate node that uses the NIC next to it. So within one
 * node, the ring of the transports check goes from each rail to the next. Such a fabric cannot carry that traffic. */
#pragma once

#include "judge/findings.h"

/* Whether the sweep is that ring, stopped in the network before its first row, and worked on no other node either. */
bool sweep_stopped_between_rails(const struct facts *facts, const struct sweep *sweep);
/* Adds the finding for such a sweep and returns true. The sweep then needs no other judging. */
bool judge_stop_between_rails(struct judge *judge, struct sweep *sweep, const char *label);
