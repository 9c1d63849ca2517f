/* The variables that a platform's profile comes to on this node. */
#pragma once

#include "model/inventory.h"
#include "model/platform.h"

/* Fills the node's `profile`, or its `profile_problem`. */
void profile_resolve(const struct platform *platform, double timeout_s, struct inventory *node);
