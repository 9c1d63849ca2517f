/* Judges the time of a sweep's small messages: its median and its 99th percentile. */
#include "base/stats.h"
#include "base/text.h"
#include "base/units.h"
#include "judge/expected_hardware.h"
#include "sweep/judge/sweep.h"

/* Up to here a message's time is nearly all latency. */
#define LATENCY_BYTES (128 * KIB)

/* Latency varies with the CPU and NCCL's release, so only a multiple of the usual time is a fault. */
enum { WARN_TIMES = 3, FAIL_TIMES = 10 };

/* Longer than a round trip on any network that a cluster is built with. */
static const double SUSPECT_US = 1000;

void sweep_find_latency(struct sweep *sweep)
{
    AUTO(list_free) real_list times_us = {0}, tails_us = {0};
    EACH (row, &sweep->rows) {
        const struct timing *timing = &row->out_of_place;
        if (row->bytes <= 0 || row->bytes > LATENCY_BYTES || isnan(timing->time_us))
            continue;
        *PUSH(&times_us) = sweep_measures_latency(sweep) && timing->iterations.p50_us > 0 ? timing->iterations.p50_us
                                                                                          : timing->time_us;
        if (timing->iterations.p99_us > 0)
            *PUSH(&tails_us) = timing->iterations.p99_us;
    }
    sweep->latency_us = percentile(times_us.at, times_us.count, 50);
    sweep->tail_latency_us = percentile(tails_us.at, tails_us.count, 50);
}

static void judge_median(struct judge *judge, struct sweep *sweep, const char *label, const struct gpu_model *gpu,
                         double limit_us)
{
    struct expected *expected = &sweep->expected;
    double warn_us = limit_us, fail_us = limit_us;
    int beyond_fail_us = STATUS_FAIL;
    /* Flags such as -z and -m change what a row's time means, so the GPU's usual latency applies only to sweeps of
     * `run`. */
    bool by_hardware = judge->facts->request.command == COMMAND_RUN && sweep->node_count == 1 && gpu &&
                       sweep->backend == BACKEND_NCCL && gpu->latency_us > 0 && sweep->transport <= TRANSPORT_NVLINK;
    if (!isnan(limit_us)) {
        expected->latency_us = limit_us;
        expected->latency_basis = xstrdup("the maximum set by the plan's max_latency_us");
    } else if (by_hardware) {
        warn_us = WARN_TIMES * gpu->latency_us;
        fail_us = FAIL_TIMES * gpu->latency_us;
        expected->latency_us = gpu->latency_us;
        expected->latency_basis =
            xformat("the usual latency of the %s; %d times as much is a warning, and %d times is a failure", gpu->name,
                    WARN_TIMES, FAIL_TIMES);
    } else if (sweep_measures_latency(sweep)) {
        warn_us = expected->latency_us = SUSPECT_US;
        fail_us = FAIL_TIMES * SUSPECT_US;
        beyond_fail_us = STATUS_INCOMPLETE; /* busy CPUs can cause this too */
        expected->latency_basis = xstrdup("the default threshold; set max_latency_us in the plan to change it");
    }
    if (sweep->latency_us > warn_us) {
        AUTO_FREE char *sizes =
            sweep_measures_latency(sweep)
                ? xstrdup("(median)")
                : xformat("at sizes up to %s", bytes_label(MIN(LATENCY_BYTES, sweep_largest_bytes(sweep))).text);
        struct finding *finding =
            finding_add(judge, "latency-high", sweep_only_node(sweep), NULL,
                        "%s took %s %s, which is more than %s. Basis: %s", label, latency_label(sweep->latency_us).text,
                        sizes, latency_label(expected->latency_us).text, expected->latency_basis);
        finding->status = sweep->latency_us <= fail_us ? STATUS_WARN : beyond_fail_us;
    } else if (!isnan(limit_us) && isnan(sweep->latency_us) && sweep->complete) {
        finding_add(judge, "latency-unmeasured", NULL, NULL,
                    "%s measured no size up to %s, so the plan's max_latency_us could not be checked", label,
                    bytes_label(LATENCY_BYTES).text);
    }
}

void judge_latency(struct judge *judge, struct sweep *sweep, const struct gpu_model *gpu)
{
    AUTO_FREE char *label = sweep_label(sweep);
    struct limits limits = sweep_limits(judge->facts, sweep);
    const struct plan *plan = &judge->facts->request.plan;
    /* nccl-tests gives no percentiles. That is no gap if our own sweeps measure them. */
    bool tail_is_elsewhere = sweep->by_nccl_tests &&
                             (!plan->nccl_tests.instead || choices_have(&plan->checks, check_with(CHECK_OF_LATENCY)));
    judge_median(judge, sweep, label, gpu, limits.max_latency_us);
    if (sweep->tail_latency_us > limits.max_tail_latency_us)
        finding_add(judge, "latency-high", sweep_only_node(sweep), NULL,
                    "%s took %s at the 99th percentile, more than the plan's max_tail_latency_us of %s", label,
                    latency_label(sweep->tail_latency_us).text, latency_label(limits.max_tail_latency_us).text);
    else if (!isnan(limits.max_tail_latency_us) && isnan(sweep->tail_latency_us) && sweep->complete &&
             !tail_is_elsewhere)
        finding_add(
            judge, "latency-unmeasured", NULL, NULL,
            "%s measured no percentiles at a small size, so the plan's max_tail_latency_us could not be checked",
            label);
}
