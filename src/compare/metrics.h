/* The metrics of a result. They go into the CSV, Prometheus, `compare` and baselines. */
#pragma once

#include "model/metric.h"
#include "model/result.h"

/* Appends the metrics of every check. They borrow the result's sweeps. */
void result_metrics(const struct result *result, metric_list *metrics);

/* The shares by which two runs on healthy hardware may differ. A rate that a CPU limits varies with the CPU's other
 * work. */
#define GPU_CHANGE 0.05
#define DEVICE_CHANGE 0.1
#define LATENCY_CHANGE 0.25
#define CPU_CHANGE 0.45

/* For a check's `metrics`. The new metric passes and has no expected value. The pointer lasts until the next is added.
 */
struct metric *metrics_add(metric_list *metrics, enum metric_kind kind, const char *check, const char *test,
                           const char *node, const char *device, double value);
