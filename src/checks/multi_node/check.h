/* The multi-node check: collectives on all the healthy nodes together. */
#pragma once

#include "model/check.h"

extern const struct check multi_node_check;

bool multi_node_run(struct lead *lead);
