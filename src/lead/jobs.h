/* Jobs of workers on the lead's nodes. */
#pragma once

#include "lead/members.h"

struct process {
    size_t member;
    int64_t first_gpu;
    const char *nic; /* borrowed until the job starts */
    const char *pci; /* the same: its GPU's address, where it can't ask CUDA */
    json_t *value;   /* of the exchange that it has arrived at */
    bool ended;
};

/* Workers that are started together, and end together if one fails. Processes of one member are adjacent. */
struct job {
    json_t *task;
    const struct task_type *type; /* set when the job starts */
    int64_t sweep;                /* UNKNOWN for a job of one process that adds to its node's inventory */
    const char *doing;
    double within_s;
    string_list env; /* over the plan's */
    LIST(struct process) processes;
    size_t arrived;
    bool started, stopping;
    json_t *reports; /* borrowed. If there is one, it gathers the workers' reports and stops, each with its process */
    size_t lines_wanted; /* so many more of the workers' lines go into the reports*/
    struct node_routes routes;
    string_list warnings; /* NCCL's first few */
    string_list warned_nodes;
    bool in_step; /* an exchange ends only when all such jobs have come to theirs */
    bool excused; /* it has failed or ended, and holds no other up */
    /* If it is set, it takes each report but a stop as it comes, so that a large cluster's need not be kept. */
    void (*on_report)(void *owner, size_t process, const json_t *report);
    void *owner;
};

/* Jobs are added, and then run all at once. `task`'s reference is taken, and the job lasts until the next is added. */
struct job *jobs_add(struct lead *lead, json_t *task, const char *doing, double within_s);
/* Starts a job that has `reports` ahead of jobs_run, and lets go of its task. */
void job_start_early(struct lead *lead, struct job *job);
/* Returns when every process has ended. False if the run is being stopped. */
bool jobs_run(struct lead *lead);
void jobs_stop_all(struct lead *lead);
/* A member's message, which is borrowed. */
void jobs_receive(struct lead *lead, const struct member *member, json_t *message);
/* Ends the jobs that the member had a part in. */
void jobs_lose(struct lead *lead, const struct member *member);
