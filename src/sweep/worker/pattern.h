/* The test data that the results of collectives are checked with. docs/bench.md gives the reasoning.
 *
 * Each rank's input repeats with a prime period. So a buffer can be filled by copying, and data that is shifted by any
 * power of two is detected. The inputs give an exact result in whatever order the ranks are combined. */
#pragma once

#include "model/datatype.h"

struct pattern {
    enum datatype type;
    enum redop op;
    int64_t ranks;
    int64_t period;
    int64_t window; /* how many ranks contribute to one element of a floating-point sum */
};

struct pattern pattern_create(enum datatype type, enum redop op, int64_t ranks);
/* These return the bits of one element. `index` lies within the period. */
uint64_t pattern_input(const struct pattern *pattern, int64_t rank, int64_t index);
uint64_t pattern_result(const struct pattern *pattern, int64_t index);
/* A rank's factor for mulsum. */
uint64_t pattern_scalar(const struct pattern *pattern, int64_t rank);
/* For collectives that only move data. */
uint64_t pattern_noise(int64_t index);
