/* Thousands of simulated agents in one process, for a real lead to test. Each is a healthy node with 8 H100s and 8
 * NICs. */
#pragma once

#include "agent/message.h"
#include "net/connect.h"

struct crowd_job {
    struct message *start;
    int64_t step; /* how many exchanges it has finished */
};

struct crowd_agent {
    struct crowd *crowd;
    int64_t number;
    char *name;
    struct control_conn *conn;
    LIST(struct crowd_job) jobs;
};

/* Sends what the job's workers would send up to their next exchange. `values` is the result of the last exchange.
 * Returns false once the workers have ended. */
bool crowd_work(const struct crowd_agent *agent, const struct crowd_job *job, const json_t *values);
