/* Whether somebody else is using a GPU. */
#pragma once

#include "base/error.h"

/* Fails with the cause gpu-busy if another process computes on the GPU. Without the management library it succeeds, and
 * the node's inventory says that this could not be read. */
bool gpu_is_idle(const char *pci, struct error *err);
