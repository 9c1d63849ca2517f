/* Whether a back end, with a node's NCCL and GPUs, supports a sweep's settings. */
#pragma once

#include "model/inventory.h"
#include "model/status.h"
#include "model/sweep_options.h"

enum { OLDEST_NCCL = 21800 };

/* NCCL has FP8 from 2.24 on, and then only on Hopper and later. */
bool node_has_type(const struct inventory *node, enum backend_kind backend, enum datatype type);
/* Fails with the name of the first flag that the node does not support. */
bool node_supports(const struct inventory *node, enum backend_kind backend, const struct sweep_options *options,
                   struct error *err);
/* Fails if the root or the collective does not fit the groups that the processes are split into. */
bool ranks_support(int64_t processes, enum collective collective, const struct sweep_options *options,
                   struct error *err);
