/* Finding the network plugin that a platform needs, and making NCCL load it. An image may do that in its entrypoint,
 * which a pod's command and `srun` both skip. */
#pragma once

#include "model/inventory.h"
#include "model/platform.h"

/* After the node's `profile` has its library path. `own` is the NCCL_NET_PLUGIN that the node sets, or NULL. It adds
 * NCCL_NET_PLUGIN to the profile where that is needed, and sets `profile_problem` if the plugin is not there. */
void net_plugin_select(const struct platform *platform, const char *own, double timeout_s, struct inventory *node);
