/* Thousands of made-up agents in one process, for a real lead to test. Each is a healthy node of 8 H100s and 8 NICs. */
#pragma once

#include "net/connect.h"

struct crowd_job {
    json_t *start; /* the lead's message */
    int64_t step;  /* the exchanges that it has been through */
};

struct crowd_agent {
    struct crowd *crowd;
    int64_t number;
    char *name;
    struct control_conn *wire;
    LIST(struct crowd_job) jobs;
};

/* Says what the job's workers would, up to their next exchange. `values` answers the last. False once they have ended.
 */
bool crowd_work(const struct crowd_agent *agent, const struct crowd_job *job, const json_t *values);
