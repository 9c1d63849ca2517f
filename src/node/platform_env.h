/* Works out the environment variables that a platform needs on this node. */
#pragma once

#include "model/inventory.h"
#include "model/platform.h"

/* Fills the node's `profile`, or its `profile_problem`. */
void platform_env_resolve(const struct platform *platform, double timeout_s, struct inventory *node);
