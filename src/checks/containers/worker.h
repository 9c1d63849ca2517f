/* Whether each container runtime of this node can start a container that sees the GPUs. */
#pragma once

#include "model/inventory.h"

struct container_order {
    const char *image; /* NULL for the usual one */
    bool gpus;         /* without them, a container only has to start */
    bool inside_pyxis; /* this process was itself started in the image, by srun */
    double silence_s;  /* for each command */
};

/* Adds one entry to the node's `containers` for each runtime that is there. */
void containers_try(const struct container_order *order, struct inventory *node);
