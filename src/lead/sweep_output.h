/* What the lead learns from NCCL's log during a sweep: which paths NCCL took, and the cause if the sweep failed.
 *
 * This and `sweep` in `struct job` are all that the lead knows about sweeps. Several checks run them, and their facts
 * must reach the command as they come, so that they outlive a lost lead. */
#pragma once

#include "model/nccl_paths.h"

struct lead;

struct sweep_output {
    struct nccl_paths_by_node routes;
    string_list warnings;      /* the first lines that report an error */
    string_list warning_nodes; /* the node of each */
};

void sweep_output_add_line(struct sweep_output *output, const char *node, const char *line);
void sweep_output_add_paths(struct sweep_output *output, const char *node, const struct nccl_paths *paths);
/* Records the paths and the causes as facts of that sweep, and frees the output. Call it when the job has ended. */
void sweep_output_finish(struct sweep_output *output, struct lead *lead, int64_t sweep_id);
