/* The plan's `training` and `expect.training`. A setting that is UNKNOWN is chosen to suit the nodes. */
#pragma once

#include "model/records/training.h"

struct training_plan {
    choice_list models;
    int size, precision;
    int64_t batch_size, steps, warmup_steps, loader_workers;
    char *data, *checkpoints;
};

struct training_limits {
    double min_samples_per_s_per_gpu; /* for ResNet-50 */
    double min_tokens_per_s_per_gpu;  /* for the Transformer */
    double min_scaling_efficiency, min_checkpoint_gbs;
    double max_data_share, max_compute_ratio;
};

extern const struct shape training_plan_shape, training_limits_shape;

/* The models to train: those that the plan lists, and any that it has a minimum for. */
void training_models(const struct training_plan *plan, const struct training_limits *limits, choice_list *models);
bool training_limits_any(const struct training_limits *limits);
/* Gives the numbers of warm-up steps and of timed steps. */
void training_steps(const struct training_plan *plan, bool on_gpus, int64_t *warmup, int64_t *timed);
