/* What the packages check found in a node's Python. */
#pragma once

#include "base/shape.h"

struct package {
    char *name;    /* as the plan has it */
    char *version; /* NULL if it is not installed */
    char *error;   /* why it can't be imported */
};

/* One thing that was tried on a device. */
struct tensor_test {
    char *test;   /* multiply, copy or flash_attention */
    int64_t gpu;  /* CUDA's number; UNKNOWN on the CPU */
    int64_t from; /* of a copy, the GPU that it came from */
    char *error;  /* what it raised */
    char *wrong;  /* how its result was off */
    char *cause;  /* of the error, where a sign shows it */
};

struct python {
    bool tried, complete;
    char *path, *version;
    LIST(struct package) packages; /* torch is the first */
    char *cuda;                    /* that PyTorch was built for */
    int64_t gpus;                  /* that it sees */
    char *no_gpus;                 /* why it sees none */
    LIST(struct tensor_test) tests;
    char *cause, *detail; /* why it is not complete */
};

extern const struct shape python_shape;

/* NULL if it was not looked for. */
const struct package *python_package(const struct python *python, const char *name);
