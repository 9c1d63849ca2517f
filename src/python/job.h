/* Jobs that run the user's Python, and the causes of their failures. The packages and training checks share this. */
#pragma once

#include "lead/jobs.h"

/* Adds the plan's Python settings to `task`, whose reference it takes. The workers' reports and lines of output are
 * collected in `reports`. */
struct job *python_job_add(struct lead *lead, json_t *task, json_t *reports);

/* Appends the workers' stops from `reports`. Then appends one stop, with no process, for each cause that the workers'
 * output shows. An error that only follows from another has the cause peer-lost. A stop without a cause gets one from
 * these keys of its worker's reports:
 *     cause_if_it_dies   the cause of a crash or a hang. It is empty if that would be the node's fault
 *     exception          Python's error message, which is matched against the log rules
 *     refused            true if a connection was refused while the ranks joined
 */
void python_job_stops(const struct lead *lead, const json_t *reports, stop_list *stops);
/* The cause that an error message shows, or NULL. The catalog owns the string. */
const char *python_error_cause(const struct lead *lead, const char *error);
void stops_free(stop_list *stops);

/* Roughly how long importing PyTorch takes on a node with GPUs, for the dry run. */
#define TORCH_START_S 15.0
