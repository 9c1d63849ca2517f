/* The job that trains one model on some nodes: it places the ranks, and records what they report. */
#pragma once

#include "lead/jobs.h"

struct training_job {
    struct training training;
    json_t *reports;
    string_list interfaces; /* each node's network interfaces, for Gloo */
};

/* The settings that all trainings of one model share, so that they can be compared. */
struct training_config {
    enum training_model model;
    int size, precision;
    int64_t ranks; /* on each node */
    int64_t batch_size, loader_workers, threads;
};

/* Takes the plan's settings, and chooses the others to suit the weakest of these members. */
struct training_config training_config_choose(const struct lead *lead, enum training_model model,
                                              const int_list *members);
/* Adds the job to the lead's. `added` must stay at its address until training_job_record. */
void training_job_add(struct lead *lead, struct training_job *added, const struct training_config *config,
                      const int64_t *members, size_t count, bool baseline);
/* Call it after the jobs have run. It frees the job, and returns whether every rank finished. */
bool training_job_record(struct lead *lead, struct training_job *job);
