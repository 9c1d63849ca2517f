/* Reads NCCL's log in a worker's output, to learn which paths NCCL took. The agent turns that log on, and drops the
 * lines that the operator did not ask for. */
#pragma once

#include "model/nccl_paths.h"

struct nccl_log_filter {
    bool enabled;
    bool hides_info, hides_version; /* the operator did not ask for those lines */
    struct nccl_paths paths;        /* what the log has shown so far */
};

/* Adds NCCL's debug settings to the variables of a task's workers. Each worker gets a copy of the result. */
struct nccl_log_filter nccl_log_filter_create(const json_t *task, string_list *variables);
/* Returns false if the line is to be dropped. */
bool nccl_log_filter_line(struct nccl_log_filter *filter, const char *line);
bool nccl_log_filter_has_paths(const struct nccl_log_filter *filter);
void nccl_log_filter_free(struct nccl_log_filter *filter);
