/* The containers check tests whether each container runtime starts a container that sees the GPUs. */
#pragma once

#include "model/check.h"

extern const struct check containers_check;

/* The hooks of its descriptor that are too large for check.c. */
bool containers_run(struct lead *lead);
void containers_judge(struct judge *judge);
void containers_summarize(struct text *line, const struct result *result);
