/* The sizes of a sweep that should be at its peak and fall far under it. */
#pragma once

#include "judge/findings.h"
#include "sweep/judge/bandwidth.h"

/* For a sweep whose largest size exits 0. The deepest dip gets a finding. */
void judge_dips(struct judge *judge, const struct sweep *sweep, const struct bandwidth *bandwidth, const char *label);
