/* What one GPU did by itself under load: the gpu check's measurement, and a step of the soak. */
#pragma once

#include "model/sweep.h"

/* The first three are also the precisions that matrices are multiplied in. */
enum figure {
    FIGURE_BF16,
    FIGURE_FP16,
    FIGURE_TF32,
    FIGURE_SUSTAINED,
    FIGURE_MEMORY,
    FIGURE_TO_GPU,
    FIGURE_FROM_GPU,
    FIGURE_COUNT
};

enum { PRECISION_COUNT = FIGURE_TF32 + 1 };

struct figure_traits {
    const char *key, *title, *unit; /* "bf16_tflops", "BF16", "TFLOPS" */
};

extern const struct figure_traits figure_traits[FIGURE_COUNT];

struct figures {
    double of[FIGURE_COUNT];
};

struct memory_test {
    int64_t free_bytes, tested_bytes, passes;
    int64_t wrong_words; /* of 8 bytes */
    char *first_wrong;   /* where, and what was read */
};

/* Batches of products, each of which must give the bits that the first gave. */
struct load_test {
    double duration_s;
    int64_t batches, wrong_batches;
    double first_wrong_s;
    double early_tflops, late_tflops;
};

/* From NVML, while the GPU was working. */
struct sensors {
    int64_t samples, throttled_samples;
    string_list slowdowns;
    double max_temperature_c, mean_power_w, power_limit_w, mean_clock_mhz, max_clock_mhz;
    int64_t corrected_errors, uncorrected_errors; /* that ECC counted during the test */
    int_list xids;
    int64_t pcie_generation, pcie_width, max_pcie_generation, max_pcie_width;
    string_list unread;
};

struct gpu_test {
    char *node;
    char *name; /* "gpu3"; NULL for a node's CPUs, which the soak loads where there is no GPU */
    char *model, *pci, *library;
    bool complete;
    int64_t matrix_size;
    struct figures measured;
    string_list wrong_precisions; /* in which a product of whole numbers was not exact */
    struct memory_test memory;
    struct load_test load;
    struct sensors sensors;
    struct problem cublas_problem;
    LIST(struct worker_stop) stops;

    /* Set by the judge. */
    int status;
    struct figures expected, peers;
    struct figures lines; /* under which each figure fails, whatever its peers do */
    char *basis;
};

typedef LIST(struct gpu_test) gpu_test_list;

/* The plan's `gpu`. */
struct gpu_plan {
    double load_s;
    int64_t passes, memory_bytes; /* of the pattern test; an UNKNOWN size is nearly all that is free */
};

/* In `minimums_shape`, each figure's key has "min_" before it. */
extern const struct shape figures_shape, positive_figures_shape, minimums_shape, gpu_test_shape, gpu_plan_shape;

void gpu_tests_free(gpu_test_list *tests);
/* Appends that of a record. */
bool gpu_tests_add(gpu_test_list *tests, const json_t *record, struct error *err);
/* Whether anything was measured on it. */
bool gpu_test_loaded(const struct gpu_test *test);
