/* A sweep as nccl-tests prints it, to the column, so that scripts written for its output read ours. */
#pragma once

#include "base/text.h"
#include "model/sweep.h"

/* From the version line to the columns' units. `program` is the name that we were called by. */
void table_head(const struct sweep *sweep, const char *program, struct text *out);
void table_row(const struct sweep *sweep, const struct row *row, struct text *out);
void table_foot(const struct sweep *sweep, const char *program, struct text *out);
/* The file of its -J flag, less its copy of the environment and the single iterations' times. */
json_t *table_json(const struct sweep *sweep, const string_list *arguments, const char *started, const char *ended);
