/* The single-node check: collectives on all the GPUs of each node. */
#pragma once

#include "model/check.h"

extern const struct check single_node_check;

bool single_node_run(struct lead *lead);
