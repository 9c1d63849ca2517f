/* What the packages check found in a node's Python. */
#pragma once

#include "base/shape.h"

struct package {
    char *name;    /* as the plan has it */
    char *version; /* NULL if it is not installed */
    char *error;   /* why it can't be imported */
};

/* One test on one device. */
struct tensor_test {
    char *test;   /* multiply, copy or flash_attention */
    int64_t gpu;  /* CUDA's number; UNKNOWN on the CPU */
    int64_t from; /* for a copy, the source GPU */
    char *error;  /* the exception that it raised */
    char *wrong;  /* how its result was wrong */
    char *cause;  /* the cause of the error, if a log rule matches it */
};

struct python {
    bool tried, complete;
    char *path, *version;
    LIST(struct package) packages; /* torch is the first */
    char *cuda;                    /* the CUDA version that PyTorch was built for */
    int64_t gpus;                  /* how many GPUs PyTorch sees */
    char *no_gpus;                 /* why PyTorch sees no GPU */
    LIST(struct tensor_test) tests;
    char *cause, *detail; /* why the check did not finish */
};

extern const struct shape python_shape;

/* NULL if the check did not look for that package. */
const struct package *python_package(const struct python *python, const char *name);
