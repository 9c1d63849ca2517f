/* One figure of a run, with what it is of. Gauges are what spreadsheets and Prometheus get, and what two runs are
 * compared by. */
#pragma once

#include "model/sweep.h"

enum metric_kind {
    METRIC_BUSBW,
    METRIC_LATENCY,
    METRIC_TAIL_LATENCY,
    METRIC_NIC_SENDS,
    METRIC_NIC_RECEIVES,
    METRIC_GPU_LINK,
    METRIC_GPU_TFLOPS,
    METRIC_GPU_BANDWIDTH,
    METRIC_SOAK_KEPT,
    METRIC_TRAINING_RATE,
    METRIC_TRAINING_SCALING,
    METRIC_TRAINING_TIME,
    METRIC_CHECKPOINT,
    METRIC_COUNT
};

struct metric_description {
    const char *words, *unit;
    const char *series; /* Prometheus' name for it, in base units */
    double base_units;  /* in one `unit` */
    bool less_is_better;
};

extern const char *const metric_kind_names[];
extern const struct metric_description metric_descriptions[METRIC_COUNT];

struct metric {
    int kind;
    char *check;
    char *test;          /* "all_reduce on 8 ranks". Gauges of one metric, check and test are of one kind */
    char *node, *device; /* NULL where it is of several */
    int status;
    double value, expected;
    double noise;              /* its standard deviation as a share of it, where that was measured */
    double least_change;       /* the share that runs on healthy hardware differ by; NaN if it is not to be compared */
    int_list sizes;            /* of a sweep, from the least up */
    real_list curve;           /* the value at each */
    const struct sweep *sweep; /* borrowed from the result, and not stored */
};

typedef struct metric_list {
    struct metric *at;
    size_t count;
} metric_list;

/* What a later run is held against. */
struct baseline {
    char *folder; /* NULL if there is none */
    metric_list metrics;
    json_t *traits; /* as traits.h describes them */
};

extern const struct shape metric_shape, baseline_shape;

#define AUTO_METRICS AUTO(metrics_free) metric_list
#define AUTO_BASELINE AUTO(baseline_free) struct baseline

void metrics_free(metric_list *metrics);
void baseline_free(struct baseline *baseline);
/* "bus bandwidth of all_reduce on 8 ranks". The caller frees it. */
char *metric_title(const struct metric *metric);
/* An object with an array of indexes into `gauges` for each kind, in the order in which they first come. */
json_t *metrics_by_kind(const metric_list *metrics);
/* The middle one of those that a member of such an object lists. */
const struct metric *metrics_median(const metric_list *metrics, const json_t *indexes);
