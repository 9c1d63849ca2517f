/* What a soak keeps of its rounds. Its size follows the number of GPUs, and not the duration. */
#pragma once

#include "base/shape.h"

enum {
    SOAK_WINDOWS = 96, /* the parts of the duration that the cluster's figures are kept for */
    SOAK_SPANS = 8,    /* the same for each GPU's */
    SOAK_TIMES = 20,   /* that are kept of one fault of one part */
};

#define SOAK_TIME_FORMAT "%Y-%m-%dT%H:%M:%S%z"

struct range {
    double least, median, greatest;
};

struct soak_traffic {
    int collective;
    struct range busbw_gbs;
};

struct soak_window {
    double start_s, end_s; /* from the soak's start */
    char *time;            /* of its end, by the lead's clock */
    int64_t rounds, nodes;
    struct range tflops; /* over its GPUs and rounds */
    double max_temperature_c;
    LIST(struct soak_traffic) collectives;
};

/* A GPU or, without `device`, a node's CPUs. */
struct soak_part {
    char *node, *device;
    real_list tflops;       /* the mean of each span */
    int64_t network_sweeps; /* the collectives between nodes that its node finished */

    /* Set by the judge. */
    double kept;
};

struct moment {
    double at_s;
    char *time;
};

/* One cause on one part, however often it came. */
struct soak_fault {
    char *cause, *node, *device;
    int status;
    bool drainable;
    char *detail, *fix; /* of the first time with that status */
    int64_t count;
    LIST(struct moment) times; /* the first SOAK_TIMES */
    struct moment last;
};

/* The share of its first figure that a series has at its end. */
struct soak_drift {
    char *what; /* "compute", or a collective */
    double first, last, kept;
};

struct soak {
    LIST(struct soak_window) windows;
    LIST(struct soak_part) parts;
    LIST(struct soak_fault) faults;

    /* Set by the judge. */
    double duration_s;
    int64_t rounds;
    LIST(struct soak_drift) drifts;
};

/* The plan's `soak`. */
struct soak_plan {
    double duration_s;
    double load_s; /* of one round */
    choice_list collectives;
};

extern const struct shape soak_plan_shape, soak_window_shape, soak_part_shape, soak_fault_shape, soak_shape;

/* Adds a record's `window`, `part` or `fault`. The last two add to an earlier one of the same part, which `indexes`
 * finds. */
bool soak_add(struct soak *soak, json_t *indexes, const json_t *record, struct error *err);
/* How long its windows cover. */
double soak_elapsed_s(const struct soak *soak);
