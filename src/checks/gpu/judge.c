/* Each GPU's speed, and the one cause that explains it. */
#include "checks/gpu/judge.h"

#include <inttypes.h>

#include "base/stats.h"
#include "base/units.h"
#include "checks/doctor/judge.h"
#include "checks/gpu/check.h"

/* The data sheets take a clock under the highest. */
static const double MOST_OF_PEAK = 1.15;
/* Of the samples. A slowdown in fewer that costs no speed only warns. */
static const double LASTING_THROTTLE = 0.1;

/* The figures from `first` to `last` that fall short, and the worst of their statuses. */
static enum status describe_shortfall(const struct gpu_test *test, const struct gpu_bars *bars, enum figure first,
                                      enum figure last, struct text *words)
{
    static const char *const nouns[] = {[BAR_PLAN] = "the plan's minimum of",
                                        [BAR_MODEL] = "the expected",
                                        [BAR_REACHED] = "what another GPU here reaches, at least",
                                        [BAR_PEERS] = "its peers'"};
    enum status worst = STATUS_PASS;
    for (enum figure figure = first; figure <= last; figure++) {
        struct bar bar = bars->of[figure];
        enum status status = status_against(&bar, test->measured.of[figure]);
        worst = MAX(worst, status);
        if (status > STATUS_PASS)
            text_add_item(words, "; ", "%s gives %s %s, %.0f%% of %s %s", figure_traits[figure].title,
                          figure_label(test->measured.of[figure]).text, figure_traits[figure].unit,
                          floor(100 * test->measured.of[figure] / bar.value + 1e-3), nouns[bar.kind],
                          figure_label(bar.value).text);
    }
    return worst;
}

static void describe_sensors(const struct sensors *sensors, struct text *words)
{
    AUTO_TEXT levels = {0};
    if (!isnan(sensors->max_temperature_c))
        text_add(&levels, "up to %.0f C", sensors->max_temperature_c);
    if (!isnan(sensors->mean_clock_mhz + sensors->max_clock_mhz))
        text_add_item(&levels, ", ", "%.0f of %.0f MHz", sensors->mean_clock_mhz, sensors->max_clock_mhz);
    if (!isnan(sensors->mean_power_w + sensors->power_limit_w))
        text_add_item(&levels, ", ", "%.0f of %.0f W", sensors->mean_power_w, sensors->power_limit_w);
    if (levels.length)
        text_add(words, ". Under load: %s", levels.data);
}

static struct finding *find(struct judge *judge, const char *cause, const struct gpu_test *test, enum status status,
                            const struct text *words)
{
    struct finding *finding = finding_add(judge, cause, test->node, test->name, "%s (PCI %s)", text_string(words),
                                          test->pci ? test->pci : "unknown");
    finding->status = (int)status;
    return finding;
}

/* Throttling explains fading, and either explains slowness. */
static void judge_speed(struct judge *judge, const struct gpu_test *test, const struct gpu_bars *bars)
{
    const struct sensors *sensors = &test->sensors;
    const struct load_test *load = &test->load;
    AUTO_TEXT words = {0}, slowdowns = {0};
    double kept = load->late_tflops / load->early_tflops;
    enum status of_fading = status_of_kept(kept), of_throttling = STATUS_PASS;
    EACH (slowdown, &sensors->slowdowns)
        text_add_item(&slowdowns, " and ", "%s", *slowdown);
    if (sensors->throttled_samples > 0) {
        text_add(&words, "its clocks were held down by %s in %" PRId64 " of %" PRId64 " samples",
                 text_string(&slowdowns), sensors->throttled_samples, sensors->samples);
        bool lasting = sensors->throttled_samples > 1 &&
                       (double)sensors->throttled_samples >= LASTING_THROTTLE * (double)sensors->samples;
        of_throttling = lasting ? STATUS_FAIL : STATUS_WARN;
    }
    if (of_fading > STATUS_PASS)
        text_add_item(&words, "; ", "it fell from %s to %s TFLOPS, by %.0f%%, in %s of load",
                      figure_label(load->early_tflops).text, figure_label(load->late_tflops).text, 100 * (1 - kept),
                      seconds_label(load->duration_s).text);
    enum status status = describe_shortfall(test, bars, FIGURE_BF16, FIGURE_MEMORY, &words);
    if (!words.length)
        return;
    describe_sensors(sensors, &words);
    const char *cause = of_throttling > STATUS_PASS ? "gpu-throttled"
                        : of_fading > STATUS_PASS   ? "gpu-fading"
                                                    : "gpu-slow";
    struct finding *finding = find(judge, cause, test, MAX(status, MAX(of_fading, of_throttling)), &words);
    if (!streq(cause, "gpu-slow"))
        return;
    finding_set_fix(
        finding, "Look for a low power limit or locked clocks (`nvidia-smi -q -d POWER,CLOCK`), and for another user. "
                 "Reset it with `nvidia-smi --gpu-reset`; if it stays slow, have it replaced. If a lower power limit "
                 "was ordered, put its rates in the plan's expect.each_gpu.");
    /* Where its peers are no faster, the cause may be a setting, the library or the expectation. */
    finding->drainable = false;
    for (int figure = FIGURE_BF16; figure <= FIGURE_MEMORY; figure++)
        finding->drainable |= test->measured.of[figure] < 0.9 * test->peers.of[figure];
}

static bool has_peer_with_better_link(const struct result *result, const struct gpu_test *test)
{
    EACH (other, &result->gpus)
        if (streq(other->model, test->model) && (other->sensors.pcie_width > test->sensors.pcie_width ||
                                                 other->sensors.pcie_generation > test->sensors.pcie_generation))
            return true;
    return false;
}

/* NVML's maximums are those of the GPU and its slot together, but a virtual machine does not see the slot. */
static void judge_host_link(struct judge *judge, const struct gpu_test *test, const struct gpu_bars *bars)
{
    const struct sensors *sensors = &test->sensors;
    const struct inventory *node = facts_node(judge->facts, test->node);
    AUTO_TEXT link = {0}, words = {0};
    if (sensors->pcie_width > 0 && sensors->pcie_width < sensors->max_pcie_width)
        text_add(&link, "%" PRId64 " of its %" PRId64 " lanes", sensors->pcie_width, sensors->max_pcie_width);
    if (sensors->pcie_generation > 0 && sensors->pcie_generation < sensors->max_pcie_generation)
        text_add_item(&link, " and ", "generation %" PRId64 " in place of %" PRId64, sensors->pcie_generation,
                      sensors->max_pcie_generation);
    const struct gpu *gpu = node ? inventory_gpu_at(node, test->pci) : NULL;
    bool virtual = (node && node->health.virtual) || (gpu && gpu->virtual);
    if (gpu && gpu->c2c)
        text_truncate(&link, 0);
    if (link.length)
        text_add(&words, "under load, its PCIe link has %s", link.data);
    enum status status = describe_shortfall(test, bars, FIGURE_TO_GPU, FIGURE_FROM_GPU, &words);
    if (link.length && virtual && sensors->pcie_width >= 8 && !has_peer_with_better_link(judge->result, test)) {
        text_add(&words, ". That may be all that the host's slot has");
        find(judge, "pcie-degraded", test, status, &words)->drainable = false;
    } else if (!link.length && words.length) {
        find(judge, "gpu-copy-slow", test, status, &words)->drainable =
            test->measured.of[FIGURE_TO_GPU] < 0.8 * test->peers.of[FIGURE_TO_GPU] ||
            test->measured.of[FIGURE_FROM_GPU] < 0.8 * test->peers.of[FIGURE_FROM_GPU];
    } else if (link.length) {
        /* A virtual machine may show a link that is not the one that the data takes. */
        bool belied = status == STATUS_PASS && virtual;
        find(judge, "pcie-degraded", test, belied ? STATUS_WARN : STATUS_FAIL, &words);
    }
}

static void judge_credibility(struct judge *judge, const struct gpu_test *test, const struct data_sheet *sheet)
{
    for (int figure = 0; sheet && figure <= FIGURE_MEMORY; figure++) {
        double peak = sheet->peak.of[figure == FIGURE_SUSTAINED ? FIGURE_FP16 : figure];
        if (!(test->measured.of[figure] > MOST_OF_PEAK * peak))
            continue;
        finding_set_fix(
            finding_add(judge, "bandwidth-impossible", test->node, test->name,
                        "%s gives %s %s, over the %s on the data sheet of the %s", figure_traits[figure].title,
                        figure_label(test->measured.of[figure]).text, figure_traits[figure].unit,
                        figure_label(peak).text, sheet->name),
            "Check that the GPU is the model that it says, and its entry under data_sheets in hardware.yaml.");
        return;
    }
}

/* Peers alone would pass a cluster that is slow everywhere. */
static bool lacks_expectation(const struct gpu_test *test)
{
    const double *measured = test->measured.of, *expected = test->expected.of;
    bool computed = false, held = false;
    for (int figure = 0; figure <= FIGURE_SUSTAINED; figure++) {
        computed |= !isnan(measured[figure]);
        held |= !isnan(measured[figure] + expected[figure]);
    }
    return test->complete && computed && (!held || (!isnan(measured[FIGURE_MEMORY]) && isnan(expected[FIGURE_MEMORY])));
}

static void find_no_expectation(struct judge *judge, const struct gpu_test *test)
{
    AUTO_TEXT figures = {0};
    for (int figure = FIGURE_SUSTAINED; figure <= FIGURE_MEMORY; figure++)
        if (!isnan(test->measured.of[figure]))
            text_add_item(&figures, ", and ", "%s gives %s %s", figure_traits[figure].title,
                          figure_label(test->measured.of[figure]).text, figure_traits[figure].unit);
    finding_set_fix(finding_add(judge, "no-expectation", NULL, NULL, "no data sheet is known for the %s, on which %s",
                                test->model ? test->model : "GPU", text_string(&figures)),
                    "Give a `--plan` whose expect.each_gpu has min_sustained_tflops and min_memory_gbs, or add the GPU "
                    "to the data_sheets of a hardware.yaml.");
}

/* True the first time that it is asked about these. */
static bool is_new(json_t *told, const char *what, const char *where)
{
    AUTO_FREE char *key = xformat("%s\n%s", what, where ? where : "");
    return !json_count_up(told, key, 1);
}

static void judge_test(struct judge *judge, struct gpu_test *test, const struct gpu_bars *bars, json_t *told)
{
    size_t before = judge->result->findings.count;
    const struct worker_stop *stop = test->stops.at;
    bool busy = stop && streq(stop->cause, "gpu-busy"), unheld = test->name && lacks_expectation(test);
    judge_gpu_bits(judge, test);
    judge_gpu_errors(judge, test);
    if (busy) {
        const char *device = stop->device ? stop->device : test->name;
        if (is_new(told, test->node, device))
            finding_add(judge, stop->cause, test->node, device, "%s", stop->detail ? stop->detail : "it is in use");
    } else {
        judge_gpu_stops(judge, test);
    }
    if (test->name) {
        judge_speed(judge, test, bars);
        judge_host_link(judge, test, bars);
    }
    if (test->cublas_problem.cause && is_new(told, "cublas", test->node))
        finding_add(judge, test->cublas_problem.cause, test->node, NULL, "%s",
                    test->cublas_problem.detail ? test->cublas_problem.detail : "no detail was recorded");
    if (unheld && is_new(told, "expectation", test->model))
        find_no_expectation(judge, test);
    test->status = (int)judge_worst_since(judge, before);
    if (busy || unheld || test->cublas_problem.cause)
        test->status = MAX(test->status, STATUS_INCOMPLETE);
    else if (!test->complete && test->status < STATUS_INCOMPLETE)
        test->status = STATUS_SKIP; /* the run was stopped or the node lost, which has its own finding */
}

void judge_gpus(struct judge *judge)
{
    AUTO_JSON *told = json_object();
    const struct data_sheet *sheet = NULL;
    AUTO_FREE struct gpu_bars *bars = judge_set_gpu_bars(judge);
    EACH (test, &judge->result->gpus) {
        if (test == judge->result->gpus.at || !streq(test->model, test[-1].model))
            sheet = catalog_data_sheet(judge->catalog, test->model);
        judge_test(judge, test, &bars[test - judge->result->gpus.at], told);
        size_t before = judge->result->findings.count;
        judge_credibility(judge, test, sheet);
        if (judge->result->findings.count > before)
            test->status = MAX(test->status, (int)judge_worst_since(judge, before));
    }
}

void judge_unmet_gpu_minimums(struct judge *judge)
{
    const struct result *result = judge->result;
    const struct request *request = &result->request;
    AUTO_TEXT unmet = {0};
    if (request->command != COMMAND_RUN ||
        ((request->checks_named || request->retest) && !plan_has_check(&request->plan, &gpu_check)))
        return;
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        bool met = false;
        EACH (test, &result->gpus)
            met |= judge_counts(judge, &gpu_check) && !isnan(test->measured.of[figure]);
        if (!met && !isnan(request->plan.expect.each_gpu.of[figure]))
            text_add_item(&unmet, ", ", "min_%s", figure_traits[figure].key);
    }
    if (unmet.length)
        finding_add(judge, "coverage-short", NULL, NULL,
                    "the plan has %s, and nothing was measured to hold against that", unmet.data);
}

static void add_figure(struct text *line, const struct result *result, enum figure figure)
{
    AUTO(list_free) real_list figures = {0};
    double expected = NAN;
    bool agree = true;
    EACH (test, &result->gpus) {
        if (isnan(test->measured.of[figure]))
            continue;
        agree &= !figures.count || expected == test->expected.of[figure];
        expected = test->expected.of[figure];
        *PUSH(&figures) = test->measured.of[figure];
    }
    if (!figures.count)
        return;
    text_add_item(line, "; ", "%s %s %s", figure_traits[figure].title,
                  figure_label(median(figures.at, figures.count)).text, figure_traits[figure].unit);
    if (figures.count > 1)
        text_add(line, ", slowest %s", figure_label(percentile(figures.at, figures.count, 0)).text);
    if (agree && !isnan(expected))
        text_add(line, ", expected %s", figure_label(expected).text);
}

void judge_add_gpus_summary(struct text *line, const struct result *result)
{
    int64_t good = 0, loaded = 0, least_bytes = INT64_MAX;
    double hottest_c = NAN;
    EACH (test, &result->gpus) {
        good += test->status == STATUS_PASS || test->status == STATUS_WARN;
        loaded += gpu_test_loaded(test);
        hottest_c = fmax(hottest_c, test->sensors.max_temperature_c);
        if (test->memory.tested_bytes > 0)
            least_bytes = MIN(least_bytes, test->memory.tested_bytes);
    }
    if (!loaded)
        return;
    text_add(line, "%" PRId64 " of %zu GPU%s passed", good, result->gpus.count, plural((int64_t)result->gpus.count));
    add_figure(line, result, FIGURE_SUSTAINED);
    add_figure(line, result, FIGURE_MEMORY);
    add_figure(line, result, FIGURE_TO_GPU);
    if (least_bytes < INT64_MAX)
        text_add(line, "; pattern over %s each", bytes_label(least_bytes).text);
    if (!isnan(hottest_c))
        text_add(line, "; hottest %.0f C", hottest_c);
}
