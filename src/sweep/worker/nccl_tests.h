/* The worker for a sweep by the user's own nccl-tests. One worker on each node checks that the GPUs are idle. The first
 * worker then runs the program and reads its table. */
#pragma once

#include "agent/task.h"

struct node_gpus {
    char *node;
    string_list pci; /* the GPUs' addresses */
};

struct nccl_tests_task {
    int64_t id; /* of the sweep */
    char *program;
    string_list command; /* the launcher, the program and its flags */
    int64_t ranks, nodes;
    double silence_s;                 /* the program counts as hung if it prints nothing for this long */
    LIST(struct node_gpus) idle_gpus; /* the GPUs that must be idle */
    string_list plan_variables;       /* the names of the variables that the plan sets */
};

extern const struct shape nccl_tests_task_shape;
extern const struct task_type nccl_tests_task_type;
