/* Reads from NCCL's debug lines which paths it used. */
#pragma once

#include "model/nccl_paths.h"

/* A fast test of whether a message may say something about the paths. A message is the text after "NCCL INFO ". */
bool nccl_route_wants(const char *message);
/* `file` is NULL for a worker's own output. */
void nccl_route_read(struct nccl_paths *route, const char *message, const char *file, int64_t line);
/* The same for what follows "NCCL WARN ". */
void nccl_route_read_warning(struct nccl_paths *route, const char *message);
