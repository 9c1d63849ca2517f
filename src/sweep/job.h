/* Starting sweeps as jobs on the nodes. */
#pragma once

#include "lead/jobs.h"

/* The settings that affect every check with sweeps, for its `other_settings`. */
#define SWEEP_SETTINGS "expect.min_*", "expect.max_*", "--min-busbw", "hardware.yaml"

/* The one sweep of `shakedown bench`. It returns false to end the run. */
bool bench_run(struct lead *lead);
/* True, with the check marked as skipped, if the run has one node and that has one rank. */
bool skip_for_one_rank(struct lead *lead);

struct sweep_spec {
    const char *check;
    enum collective collective;
    struct sweep_options options;
    int64_t locates;
    int transport;
    bool external;          /* by the plan's nccl-tests */
    const char *const *env; /* NAME=VALUE, over the plan's; ends with NULL */
    LIST(struct process) processes;
};

/* For the check in hand, with the sizes of a part of the plan, and no process yet. */
struct sweep_spec sweep_spec_of(const struct lead *lead, enum collective collective, const struct sweep_plan *sizes);
/* A process for each GPU of each member. In host memory: a few within one node, and one for each NIC between nodes. */
void sweep_spec_place(const struct lead *lead, struct sweep_spec *order, const int64_t *members, size_t count);
/* Records the sweep and adds its job. Returns its id. The order's list of processes is taken. */
int64_t sweep_job_add(struct lead *lead, struct sweep_spec *order);
/* Runs a sweep on each pair of the healthy nodes, all at once; one that is left over then pairs with the first. */
bool sweep_pairs(struct lead *lead, const struct sweep_spec *pattern);
/* The NICs of a usable member that are up and carry collectives. */
void member_nics(const struct lead *lead, size_t member, nic_list *nics);

/* --nics, in NCCL's terms. A setting of the operator's own is left as it is. */
void hold_nccl_to_nics(const struct lead *lead, size_t member, string_list *env);

/* job_nccl_tests.c: the task of a sweep by the plan's nccl-tests, and its program's path, which the caller frees. */
json_t *external_task(const struct lead *lead, const struct sweep *sweep, const string_list *env);
char *external_program(const struct plan *plan, enum collective collective);
