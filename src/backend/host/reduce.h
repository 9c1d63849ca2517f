/* The arithmetic of the host back end, with NCCL's meaning for each operation. */
#pragma once

#include "backend/backend.h"

/* Whether each rank's input is multiplied before it is summed. */
bool reduce_scales(const struct call *call);
/* to = input x the rank's factor, or a copy where there is none. */
void reduce_prepare(const struct call *call, char *to, const char *input, int64_t count);
/* to = a op b. `to` may be either of them. */
void reduce_combine(const struct call *call, char *to, const char *a, const char *b, int64_t count);
/* The last step for a result that includes every rank's input. It divides an integer average. */
void reduce_finish(const struct call *call, char *result, int64_t count);
