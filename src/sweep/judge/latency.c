/* The time of a sweep's small messages: its median and its tail. */
#include "base/stats.h"
#include "base/text.h"
#include "base/units.h"
#include "judge/expected_hardware.h"
#include "sweep/judge/sweep.h"

/* Up to here a message's time is nearly all latency. */
#define LATENCY_BYTES (128 * KIB)

/* Small messages vary with the CPU and NCCL's release, so only a multiple of the usual time says anything. */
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
        *PUSH(&times_us) =
            sweep_is_of_latency(sweep) && timing->iterations.p50_us > 0 ? timing->iterations.p50_us : timing->time_us;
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
    /* Flags such as -z and -m change what a row's time means, so the hardware's figure is only for our own sweeps. */
    bool by_hardware = judge->facts->request.command == COMMAND_RUN && sweep->node_count == 1 && gpu &&
                       sweep->backend == BACKEND_NCCL && gpu->latency_us > 0 && sweep->transport <= TRANSPORT_NVLINK;
    if (!isnan(limit_us)) {
        expected->latency_us = limit_us;
        expected->latency_basis = xstrdup("the hard line of the plan's max_latency_us");
    } else if (by_hardware) {
        warn_us = WARN_TIMES * gpu->latency_us;
        fail_us = FAIL_TIMES * gpu->latency_us;
        expected->latency_us = gpu->latency_us;
        expected->latency_basis =
            xformat("the usual time on %s; %d times that warns and %d times fails", gpu->name, WARN_TIMES, FAIL_TIMES);
    } else if (sweep_is_of_latency(sweep)) {
        warn_us = expected->latency_us = SUSPECT_US;
        fail_us = FAIL_TIMES * SUSPECT_US;
        beyond_fail_us = STATUS_INCOMPLETE; /* busy CPUs do that too */
        expected->latency_basis =
            xstrdup("more than any cluster's network needs; the plan's max_latency_us sets a closer line");
    }
    if (sweep->latency_us > warn_us) {
        AUTO_FREE char *sizes =
            sweep_is_of_latency(sweep)
                ? xstrdup("at the median")
                : xformat("up to %s", bytes_label(MIN(LATENCY_BYTES, sweep_largest_bytes(sweep))).text);
        struct finding *finding =
            finding_add(judge, "latency-high", sweep_only_node(sweep), NULL, "%s takes %s us %s, against %s us: %s",
                        label, figure_label(sweep->latency_us).text, sizes, figure_label(expected->latency_us).text,
                        expected->latency_basis);
        finding->status = sweep->latency_us <= fail_us ? STATUS_WARN : beyond_fail_us;
    } else if (!isnan(limit_us) && isnan(sweep->latency_us) && sweep->complete) {
        finding_add(judge, "latency-unmeasured", NULL, NULL, "%s has no size up to %s to hold against max_latency_us",
                    label, bytes_label(LATENCY_BYTES).text);
    }
}

void judge_latency(struct judge *judge, struct sweep *sweep, const struct gpu_model *gpu)
{
    AUTO_FREE char *label = sweep_label(sweep);
    struct limits limits = sweep_limits(judge->facts, sweep);
    const struct plan *plan = &judge->facts->request.plan;
    /* nccl-tests gives no percentiles, and our own sweeps may stand in for it. */
    bool tail_is_elsewhere =
        sweep->external && (!plan->nccl_tests.instead || choices_have(&plan->checks, check_with(CHECK_OF_LATENCY)));
    judge_median(judge, sweep, label, gpu, limits.max_latency_us);
    if (sweep->tail_latency_us > limits.max_tail_latency_us)
        finding_add(judge, "latency-high", sweep_only_node(sweep), NULL,
                    "%s takes %s us at the 99th percentile, against the plan's max_tail_latency_us of %s", label,
                    figure_label(sweep->tail_latency_us).text, figure_label(limits.max_tail_latency_us).text);
    else if (!isnan(limits.max_tail_latency_us) && isnan(sweep->tail_latency_us) && sweep->complete &&
             !tail_is_elsewhere)
        finding_add(judge, "latency-unmeasured", NULL, NULL,
                    "%s has no percentiles of a small size to hold against max_tail_latency_us", label);
}
