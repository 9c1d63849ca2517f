/* One model trained on some nodes: from its ranks' places to its record. */
#pragma once

#include "lead/jobs.h"

struct training_job {
    struct training training;
    json_t *reports;
    string_list interfaces; /* of each node, for Gloo */
};

/* What one model's trainings have in common, so that they can be compared. */
struct training_config {
    enum network_model model;
    int size, precision;
    int64_t ranks; /* of a node */
    int64_t batch_size, loader_workers, threads;
};

/* The plan's, and for the rest what the least of these members can do. */
struct training_config training_config_choose(const struct lead *lead, enum network_model model,
                                              const int_list *members);
/* Adds its job. It must not move until it is recorded. */
void training_job_add(struct lead *lead, struct training_job *added, const struct training_config *recipe,
                      const int64_t *members, size_t count, bool baseline);
/* After the jobs have run. It frees the job, and returns whether every rank reached the end. */
bool training_job_record(struct lead *lead, struct training_job *job);
