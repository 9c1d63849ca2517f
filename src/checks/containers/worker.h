/* The task of the containers check, which starts a container with each runtime of one node. */
#pragma once

#include "agent/task.h"

struct containers_task {
    char *image;       /* NULL for the default image */
    bool gpus;         /* without GPUs, a container only has to start */
    bool inside_pyxis; /* srun started this process inside the image */
    double silence_s;  /* how long a command may print nothing */
};

extern const struct shape containers_task_shape;
extern const struct task_type containers_task_type;
