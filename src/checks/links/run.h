/* The steps of the links check. Each that returns a bool returns false if the run is being stopped. */
#pragma once

#include "checks/links/planner/planner.h"
#include "checks/links/worker.h"
#include "lead/job_reports.h"

/* run_ports.c: records the ports of these members. */
void link_record_ports(struct lead *lead, const int_list *members);
/* run_round.c: measures and records a round. `members` has each node's index, by name. */
bool link_run_round(struct lead *lead, const json_t *members, const pairing_list *round);
/* run_gpus.c: every pair of GPUs within each member. */
bool link_test_gpus(struct lead *lead, const int_list *members);

/* run_job.c */
/* Adds the job, whose reports and stops will be gathered in `reports`. The task's ends are borrowed. */
struct job *link_job_add(struct lead *lead, struct link_task *task, json_t *reports);
