/* What the packages and training checks share: jobs of the user's Python, and why one stopped. */
#pragma once

#include "lead/jobs.h"

/* `task` is what the workload reads besides the plan's own settings, and its reference is taken. The job's reports
 * gather in `reports`, and with them its workers' lines. */
struct job *python_job_add(struct lead *lead, json_t *task, json_t *reports);

/* Of the reports: the workers' stops, and then the causes in their lines as stops of no process. An error that only
 * follows from another has the cause peer-lost. A stop without a cause gets one from what its worker last reported:
 *     cause_if_it_dies   for a crash or silence; empty if that would be the node's fault
 *     exception          Python's error, which is looked up among the signs
 *     refused            true if a connection was refused as the ranks joined */
void python_job_stops(const struct lead *lead, const json_t *reports, stop_list *stops);
/* The cause that an error's words show, or NULL. The catalogue owns it. */
const char *python_error_cause(const struct lead *lead, const char *error);
void stops_free(stop_list *stops);

/* Roughly how long importing PyTorch takes on a node with GPUs, for the dry run. */
#define TORCH_START_S 15.0
