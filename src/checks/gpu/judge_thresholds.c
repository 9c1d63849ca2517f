/* Sets the thresholds for each GPU's rates from the plan's minimums, from the data sheet of its model, and from its
 * peers. Its peers are the GPUs in the run with the same model and BLAS library. */
#include "base/map.h"
#include "base/stats.h"
#include "checks/gpu/judge.h"

/* A rate fails below this share of the expected rate. If the expected rate is only derived from the data sheet, a rate
 * between the two shares warns. */
static const double MEASURED_SHARE = 0.8, DERIVED_SHARE = 0.5;
/* If the PCIe links to the CPU cannot be read, they may be two generations older than the GPU. */
static const double HIDDEN_LINK_SHARE = 0.25;

/* With only two GPUs, neither can be called the outlier. */
enum { LEAST_PEERS = 3 };

/* The share of the GPU's own link rate that the PCIe path to its CPU can carry, or NaN if that is unknown. The bridges
 * that a virtual machine shows are not the real ones. */
static double host_link_share(const struct judge *judge, const struct data_sheet *sheet, const struct gpu_test *test)
{
    const struct inventory *node = facts_node(judge->facts, test->node);
    const struct gpu *gpu = node ? inventory_gpu_at(node, test->pci) : NULL;
    if (!gpu || gpu->virtual || gpu->c2c || node->health.virtual)
        return NAN;
    return gpu->host_link_gbs / fmax(gpu->link_gbs, sheet->host_gbs);
}

static struct threshold model_threshold(const struct judge *judge, const struct data_sheet *sheet,
                                        const struct gpu_test *test, enum gpu_rate rate)
{
    struct threshold threshold = {BASIS_MODEL, data_sheet_expected(sheet, rate), MEASURED_SHARE,
                                  data_sheet_is_measured(sheet, rate) ? MEASURED_SHARE : DERIVED_SHARE};
    double carried = rate > GPU_RATE_MEMORY ? host_link_share(judge, sheet, test) : 1;
    if (!(carried >= 1))
        threshold.fail_under = DERIVED_SHARE * (isnan(carried) ? HIDDEN_LINK_SHARE : carried);
    return threshold;
}

/* The threshold that does not depend on the other GPUs. */
static struct threshold own_threshold(const struct judge *judge, const struct data_sheet *sheet,
                                      const struct gpu_test *test, enum gpu_rate rate)
{
    double minimum = judge->facts->request.plan.expect.each_gpu.of[rate];
    /* Without a BLAS library, only the copy engines were measured, and they can be slower than the memory. */
    bool understated = rate == GPU_RATE_MEMORY && test->cublas_problem.cause;
    if (understated || (isnan(minimum) && !sheet))
        return (struct threshold){BASIS_NONE, NAN, NAN, NAN};
    return isnan(minimum) ? model_threshold(judge, sheet, test, rate) : (struct threshold){BASIS_PLAN, minimum, 1, 1};
}

enum status status_against(const struct threshold *threshold, double value)
{
    return value < threshold->fail_under * threshold->value   ? STATUS_FAIL
           : value < threshold->warn_under * threshold->value ? STATUS_WARN
                                                              : STATUS_PASS;
}

/* The rates of a group of peers. */
struct peers {
    struct gpu_rates median, fastest;
};

static struct threshold strictest_threshold(struct threshold own, const struct peers *peers, enum gpu_rate rate,
                                            double measured)
{
    /* Some GPUs of a healthy host are further from its memory than others. */
    bool of_host = rate > GPU_RATE_MEMORY;
    struct threshold median = {BASIS_PEER_MEDIAN, peers->median.of[rate], of_host ? 0.8 : 0.9, of_host ? 0.6 : 0.85};
    /* Once any GPU in the run reaches a derived rate, that rate counts as measured, even if most GPUs are slow. */
    struct threshold reached = {BASIS_FASTEST_PEER, fmin(own.value, peers->fastest.of[rate]), MEASURED_SHARE,
                                MEASURED_SHARE};
    struct threshold threshold = own;
    if (own.basis == BASIS_MODEL && !of_host &&
        status_against(&reached, measured) > status_against(&threshold, measured))
        threshold = reached;
    if (status_against(&median, measured) > status_against(&threshold, measured) ||
        (status_against(&median, measured) == status_against(&threshold, measured) && threshold.basis != BASIS_PLAN))
        threshold = median;
    return threshold;
}

static void set_thresholds(const struct judge *judge, const struct data_sheet *sheet, const struct peers *peers,
                           struct gpu_test *test, struct gpu_thresholds *thresholds)
{
    bool by_plan = false, by_measurement = false, by_peak = false;
    for (enum gpu_rate rate = 0; rate < GPU_RATE_COUNT; rate++) {
        struct threshold own = own_threshold(judge, sheet, test, rate);
        test->expected.of[rate] = own.value;
        test->thresholds.of[rate] = own.fail_under * own.value;
        thresholds->of[rate] = strictest_threshold(own, peers, rate, test->measured.of[rate]);
        by_plan |= own.basis == BASIS_PLAN;
        if (sheet && own.basis == BASIS_MODEL && !isnan(own.value))
            *(data_sheet_is_measured(sheet, rate) ? &by_measurement : &by_peak) = true;
    }
    test->peers = peers->median;
    AUTO_TEXT basis = {0};
    if (by_plan)
        text_add(&basis, "the plan's minimums");
    if (by_measurement)
        text_add_item(&basis, ", otherwise ", "measurements of the %s", sheet->name);
    if (by_peak)
        text_add_item(&basis, ", otherwise ", "a share of the data sheet of the %s", sheet->name);
    replace_string(&test->basis, basis.data);
}

/* `indexes` are those of the tests that have the same GPU model and the same BLAS library. */
static void set_thresholds_of_peers(struct judge *judge, const int_list *indexes, struct gpu_thresholds *thresholds)
{
    struct gpu_test *tests = judge->result->gpus.at;
    struct peers peers;
    for (int rate = 0; rate < GPU_RATE_COUNT; rate++) {
        AUTO(list_free) real_list values = {0};
        EACH (index, indexes)
            if (!isnan(tests[*index].measured.of[rate]))
                *PUSH(&values) = tests[*index].measured.of[rate];
        peers.median.of[rate] = values.count < LEAST_PEERS ? NAN : median(values.at, values.count);
        peers.fastest.of[rate] = percentile(values.at, values.count, 100);
    }
    const struct data_sheet *sheet = catalog_data_sheet(judge->catalog, tests[indexes->at[0]].model);
    EACH (index, indexes)
        set_thresholds(judge, sheet, &peers, &tests[*index], &thresholds[*index]);
}

struct gpu_thresholds *judge_set_gpu_thresholds(struct judge *judge)
{
    struct gpu_thresholds *thresholds = xcalloc(judge->result->gpus.count + 1, sizeof *thresholds);
    AUTO_GROUPS peer_groups = {0};
    EACH (test, &judge->result->gpus) {
        if (!test->name)
            continue;
        AUTO_FREE char *key = xformat("%s\n%s", test->model ? test->model : "",
                                      test->library && !test->cublas_problem.cause ? test->library : "");
        groups_add(&peer_groups, key, test - judge->result->gpus.at);
    }
    EACH (group, &peer_groups)
        set_thresholds_of_peers(judge, &group->members, thresholds);
    return thresholds;
}

enum status status_of_speed_kept(double kept)
{
    return status_against(&(struct threshold){BASIS_NONE, 1, 0.93, 0.85}, kept);
}
