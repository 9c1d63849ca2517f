/* The latency check: the time of small messages, within each node and between pairs of nodes. */
#pragma once

#include "model/check.h"

extern const struct check latency_check;

bool latency_run(struct lead *lead);
