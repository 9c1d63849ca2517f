/* Prints a sweep exactly as nccl-tests does, so that scripts written for its output can read ours. */
#pragma once

#include "base/text.h"
#include "model/sweep.h"

/* Prints from the version line to the columns' units. `program` is the name that shakedown was started under. */
void table_head(const struct sweep *sweep, const char *program, struct text *out);
void table_row(const struct sweep *sweep, const struct row *row, struct text *out);
void table_foot(const struct sweep *sweep, const char *program, struct text *out);
/* The file that nccl-tests writes for -J, without its copy of the environment and the times of single iterations. */
json_t *table_json(const struct sweep *sweep, const string_list *arguments, const char *started, const char *ended);
