/* Finds sizes of a sweep that should reach its peak bandwidth, but fall far under it. */
#pragma once

#include "judge/findings.h"
#include "sweep/judge/bandwidth.h"

/* Call it for a sweep whose largest size is fast enough. It adds one finding, for the deepest dip. */
void judge_dips(struct judge *judge, const struct sweep *sweep, const struct bandwidth *bandwidth, const char *label);
