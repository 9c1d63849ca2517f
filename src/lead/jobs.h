/* Jobs. A job is a group of workers that run one task. They start together, and all are stopped if one fails.
 *
 * What the workers send goes to one of three places:
 * - to `reports`, if the check has set it, for the check to read when the job has ended;
 * - to the facts of the sweep, if `sweep` is set;
 * - otherwise to the facts, as records about the worker's node. */
#pragma once

#include "lead/members.h"
#include "lead/sweep_output.h"

struct process {
    size_t member;
    int64_t first_gpu;
    const char *nic; /* borrowed until the job starts */
    const char *pci; /* its GPU's address, for a task that cannot ask the runtime. Borrowed in the same way */
    json_t *value;   /* what it gave to the exchange that it is waiting at, or NULL */
    bool ended;
};

struct job {
    /* Set by jobs_add. */
    json_t *task;
    const char *doing; /* the first step, as in "stopped while ..." */
    double within_s;   /* the time limit of that step */

    /* Set by the check. Only `processes` is required. */
    LIST(struct process) processes; /* those of one member must be adjacent */
    string_list env;                /* it starts as a copy of the plan's */
    int64_t sweep;                  /* the id of the sweep that the job measures, or UNKNOWN */
    json_t *reports;     /* a borrowed array. It collects the workers' reports and stops, each with its "process" */
    size_t lines_wanted; /* how many more lines of the workers' output go into `reports` */
    bool synchronized;   /* an exchange ends only when all synchronized jobs have reached one */
    /* If set, it gets each report as it comes, so that those of a large cluster need not be kept. Stops still go into
     * `reports`. */
    void (*on_report)(void *owner, size_t process, const json_t *report);
    void *owner;

    /* Kept by jobs.c. */
    const struct task_type *type;
    size_t arrived; /* processes that are waiting at an exchange */
    bool started, stopping;
    bool left_barrier; /* it has failed or ended, so the other synchronized jobs no longer wait for it */
    struct sweep_output sweep_output;
};

/* Adds a job for the next jobs_run. It takes the task's reference. The pointer is valid until the next job is added. */
struct job *jobs_add(struct lead *lead, json_t *task, const char *doing, double within_s);
/* Starts a job that has `reports` before jobs_run does, and frees its task. */
void job_start_early(struct lead *lead, struct job *job);
/* Runs all the jobs at once, and returns when every process has ended. Returns false if the run is being stopped. */
bool jobs_run(struct lead *lead);

/* For the rest of this folder. */
void jobs_stop_all(struct lead *lead);
void jobs_on_message(struct lead *lead, const struct member *member, const struct message *message);
/* Stops the jobs that had a process on the member. */
void jobs_on_member_lost(struct lead *lead, const struct member *member);
