/* What the lead makes of NCCL's log of a sweep: the paths that it took, and the cause if it failed. */
#pragma once

#include "lead/jobs.h"

void sweep_log_line(struct job *job, const char *node, const char *line);
void sweep_log_route(struct job *job, const char *node, const json_t *fields);
/* Records both, once the job has ended, and frees what was kept. */
void sweep_log_conclude(struct lead *lead, struct job *job);
