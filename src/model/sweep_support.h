/* Whether a back end, with a node's NCCL and GPUs, can honour a sweep's settings. */
#pragma once

#include "model/inventory.h"
#include "model/status.h"
#include "model/sweep_options.h"

enum { OLDEST_NCCL = 21800 };

/* NCCL has FP8 from 2.24 on, and then only on Hopper and later. */
bool node_has_type(const struct inventory *node, enum backend_kind backend, enum datatype type);
/* Refuses, by its name, a flag that can't be honoured. */
bool node_supports(const struct inventory *node, enum backend_kind backend, const struct sweep_options *options,
                   struct error *err);
/* Refuses a root or a collective that does not fit the groups that `processes` fall into. */
bool ranks_support(int64_t processes, enum collective collective, const struct sweep_options *options,
                   struct error *err);
