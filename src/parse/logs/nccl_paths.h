/* Reading the paths that NCCL took from its debug lines. */
#pragma once

#include "model/nccl_paths.h"

/* Whether a message, which is what follows "NCCL INFO ", may tell of the route. It is quick. */
bool nccl_route_wants(const char *message);
/* `file` is NULL for a worker's own output. */
void nccl_route_read(struct route *route, const char *message, const char *file, int64_t line);
/* The same for what follows "NCCL WARN ". */
void nccl_route_read_warning(struct route *route, const char *message);
