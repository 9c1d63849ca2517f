/* Reading the stops among the reports that a job gathered. */
#pragma once

#include "lead/jobs.h"

/* The stop that began it, or NULL if the job had none of its own making. */
const json_t *reports_first_stop(const json_t *reports);
/* Whether a link that carries nothing would make a worker stop in that way. */
bool stop_may_be_network(const json_t *report);
/* Records it against its node. */
void lead_record_stop(struct lead *lead, const json_t *report);
int report_stop_kind(const json_t *report);
