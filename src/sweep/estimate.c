#include "sweep/estimate.h"

#include "base/text.h"
#include "base/units.h"
#include "sweep/expected/thresholds.h"
#include <inttypes.h>

/* Rough rates for a collective that has no expected bandwidth, and for checking its results. */
static const double HOST_GBS = 2, GPU_GBS = 40, CHECK_GBS = 5;

static double rate_gbs(const struct dry_run *dry_run, enum collective collective, int64_t nodes, int64_t bytes)
{
    struct layout layout = {.collective = collective,
                            .ranks = nodes * (dry_run->host ? 1 : dry_run->gpus),
                            .nodes = nodes,
                            .groups = 1,
                            .bytes = bytes,
                            .sums_reals = true,
                            .settings = &dry_run->plan->env,
                            .gpu = dry_run->gpu,
                            .machine = dry_run->machine};
    double gbs = !dry_run->host ? expect_bandwidth(&layout).busbw_gbs
                 : nodes > 1    ? expect_host_bandwidth(&layout).busbw_gbs
                                : NAN;
    return gbs > 0 ? gbs : dry_run->host ? HOST_GBS : GPU_GBS;
}

double sweep_estimate_s(const struct dry_run *dry_run, const struct sweep_plan *sizes, enum collective collective,
                        int64_t nodes)
{
    int64_t last = dry_run->host ? MIN(sizes->max_bytes, sizes->host_max_bytes) : sizes->max_bytes;
    double gbs = rate_gbs(dry_run, collective, nodes, last), total_s = dry_run_start_s(dry_run);
    bool paced = dry_run->host && dry_run->nodes > 1;
    for (int64_t bytes = MIN(sizes->min_bytes, last); bytes > 0;
         bytes = bytes <= last / sizes->step_factor ? bytes * sizes->step_factor : 0) {
        double one_s = SMALL_MESSAGE_S + (collective == ALL_REDUCE ? 2 : 1) * (double)bytes / (gbs * 1e9);
        double iters = paced ? fmin((double)sizes->iters, fmax(SWEEP_PACE_S / one_s, 2)) : (double)sizes->iters;
        /* Each size runs out of place and in place, with one checked pass each. On GPUs, a second timed pass gives the
         * percentiles. */
        total_s += 2 * (((dry_run->host ? 1 : 2) * iters + 1) * one_s + (double)bytes / (CHECK_GBS * 1e9));
        if (paced && one_s >= SWEEP_PACE_S / 4)
            break;
    }
    return total_s;
}

void sweep_add_step(struct dry_run *dry_run, enum collective collective, int64_t nodes)
{
    const struct plan *plan = dry_run->plan;
    const struct sweep_plan *sizes = nodes == 1 ? &plan->single_node : &plan->multi_node;
    int programs = !plan->nccl_tests.instead + (plan->nccl_tests.folder != NULL);
    AUTO_FREE char *where = nodes > 1 ? xformat("across %" PRId64 " nodes", nodes) : xstrdup("within each node");
    AUTO_FREE char *what =
        xformat("%s %s, up to %s%s", collective_names[collective], where,
                bytes_label(dry_run->host ? MIN(sizes->max_bytes, sizes->host_max_bytes) : sizes->max_bytes).text,
                programs > 1               ? ", by bench and by nccl-tests"
                : plan->nccl_tests.instead ? ", by nccl-tests"
                                           : "");
    dry_run_add_step(dry_run, programs * sweep_estimate_s(dry_run, sizes, collective, nodes), what);
}

double sweep_pair_rounds(const struct dry_run *dry_run)
{
    return dry_run->nodes < 2 ? 0 : (double)(1 + dry_run->nodes % 2);
}
