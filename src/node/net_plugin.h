/* Finds the network plugin that a platform needs, and makes NCCL load it. An image may do this in its entrypoint, but a
 * pod's command and `srun` both skip the entrypoint. */
#pragma once

#include "model/inventory.h"
#include "model/platform.h"

/* Call it after the library path is in the node's `profile`. `own` is the NCCL_NET_PLUGIN that the node sets, or NULL.
 * It adds NCCL_NET_PLUGIN to the profile if that is needed, and sets `profile_problem` if the plugin is missing. */
void net_plugin_select(const struct platform *platform, const char *own, double timeout_s, struct inventory *node);
