/* Each GPU's compute and copy rates, as metrics. */
#include "compare/metrics.h"
#include "base/text.h"
#include "checks/gpu/check.h"

static void add_gpu(const struct gpu_test *gpu, metric_list *metrics)
{
    static const char *const tests[FIGURE_COUNT] = {
        [FIGURE_BF16] = "BF16 products",          [FIGURE_FP16] = "FP16 products",
        [FIGURE_TF32] = "TF32 products",          [FIGURE_SUSTAINED] = "sustained load",
        [FIGURE_MEMORY] = "GPU memory",           [FIGURE_TO_GPU] = "copies to the GPU",
        [FIGURE_FROM_GPU] = "copies from the GPU"};
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (isnan(gpu->measured.of[figure]))
            continue;
        struct metric *metric =
            metrics_add(metrics, figure < FIGURE_MEMORY ? METRIC_GPU_TFLOPS : METRIC_GPU_BANDWIDTH, gpu_check.name,
                        tests[figure], gpu->node, gpu->name, gpu->measured.of[figure]);
        metric->expected = gpu->expected.of[figure];
        metric->least_change = figure == FIGURE_MEMORY ? GPU_CHANGE : DEVICE_CHANGE;
    }
}

void gpu_metrics(const struct result *result, metric_list *metrics)
{
    EACH (gpu, &result->gpus)
        add_gpu(gpu, metrics);
}
