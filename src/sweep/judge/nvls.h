/* Reports an all_reduce that ran without NVLink SHARP (NVLS) on GPUs that have it, with the reason and the cost. */
#pragma once

#include "judge/findings.h"

void judge_nvls(struct judge *judge, const struct sweep *sweep, const char *label);
