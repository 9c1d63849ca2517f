/* Reads the stops among a job's reports. Such a report has a `struct worker_stop` under the key "stop". */
#pragma once

#include "lead/jobs.h"

/* The report of the stop that caused the others. NULL if no worker failed, as when the lead stopped the job. */
const json_t *reports_first_stop(const json_t *reports);
/* Whether a link that carries no traffic could make a worker stop in this way. */
bool stop_may_be_network(const json_t *report);
/* Records the stop as an incident of the worker's node. */
void lead_record_stop(struct lead *lead, const json_t *report);
/* An `enum stop_kind`, or -1 if the report is not a stop. */
int report_stop_kind(const json_t *report);
