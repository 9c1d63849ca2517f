/* The record of one GPU's burn-in. The gpu check makes one for each GPU, and the soak makes one in each round. */
#pragma once

#include "base/units.h"
#include "model/sweep.h"

/* The rates that are measured on a GPU. The first three also name the precisions of its matrix multiplications. */
enum gpu_rate {
    GPU_RATE_BF16,
    GPU_RATE_FP16,
    GPU_RATE_TF32,
    GPU_RATE_SUSTAINED,
    GPU_RATE_MEMORY,
    GPU_RATE_TO_GPU,
    GPU_RATE_FROM_GPU,
    GPU_RATE_COUNT
};

enum { PRECISION_COUNT = GPU_RATE_TF32 + 1 };

struct gpu_rate_traits {
    const char *key;   /* in JSON: "memory_gbs" */
    const char *title; /* in a table: "memory" */
    const char *noun;  /* in a sentence: "memory bandwidth" */
    const char *unit;
};

extern const struct gpu_rate_traits gpu_rate_traits[GPU_RATE_COUNT];

struct gpu_rates {
    double of[GPU_RATE_COUNT];
};

struct memory_test {
    int64_t free_bytes, tested_bytes, passes;
    int64_t wrong_words; /* of 8 bytes */
    char *first_wrong;   /* the offset of the first wrong word, and the values read and written */
};

/* The sustained load. Every batch of matrix multiplications must give the same bits as the first. */
struct load_test {
    double duration_s;
    int64_t batches, wrong_batches;
    double first_wrong_s;
    double early_tflops, late_tflops;
};

/* What the management library reported while the GPU was under load. */
struct sensors {
    int64_t samples, throttled_samples;
    string_list slowdowns;
    double max_temperature_c, mean_power_w, power_limit_w, mean_clock_mhz, max_clock_mhz;
    int64_t corrected_errors, uncorrected_errors; /* ECC errors during the test */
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
    struct gpu_rates measured;
    string_list wrong_precisions; /* in which a multiplication of integer matrices was wrong */
    struct memory_test memory;
    struct load_test load;
    struct sensors sensors;
    struct problem cublas_problem;
    LIST(struct worker_stop) stops;

    /* Set by the judge. */
    int status;
    struct gpu_rates expected, peers;
    struct gpu_rates thresholds; /* a rate below its threshold fails, however slow the other GPUs are */
    char *basis;
};

typedef LIST(struct gpu_test) gpu_test_list;

/* The plan's `gpu`. */
struct gpu_plan {
    double load_s;
    int64_t passes, memory_bytes; /* of the memory test. An UNKNOWN size means nearly all free memory */
};

/* In `gpu_minimums_shape`, each key starts with "min_". */
extern const struct shape positive_gpu_rates_shape, gpu_minimums_shape, gpu_test_shape, gpu_plan_shape;

void gpu_tests_free(gpu_test_list *tests);
/* Reads a test from a record, and appends it. */
bool gpu_tests_add(gpu_test_list *tests, const json_t *record, struct error *err);
/* Whether anything was measured on the GPU. */
bool gpu_test_loaded(const struct gpu_test *test);

/* The value with a unit that fits it: "650 TFLOPS", "48.2 GB/s". */
struct label gpu_rate_label(enum gpu_rate rate, double value);
