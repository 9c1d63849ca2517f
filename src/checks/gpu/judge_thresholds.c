/* What a GPU's figures are held against: the plan's minimums, its model's figures, and its peers. */
#include "base/stats.h"
#include "checks/gpu/judge.h"

/* Of an expected figure. One that is only derived warns where a measured one fails. */
static const double MEASURED_LINE = 0.8, DERIVED_LINE = 0.5;
/* Where the links to the CPU are hidden, they may be two generations of PCIe older than the GPU. */
static const double HIDDEN_LINK_SHARE = 0.25;

/* Of two, neither is the odd one. */
enum { LEAST_PEERS = 3 };

/* The share of the GPU's own link that the way to its CPU can carry, or NaN. A virtual machine makes its bridges up. */
static double host_link_share(const struct judge *judge, const struct data_sheet *sheet, const struct gpu_test *test)
{
    const struct inventory *node = facts_node(judge->facts, test->node);
    const struct gpu *gpu = node ? inventory_gpu_at(node, test->pci) : NULL;
    if (!gpu || gpu->virtual || gpu->c2c || node->health.virtual)
        return NAN;
    return gpu->host_link_gbs / fmax(gpu->link_gbs, sheet->host_gbs);
}

static struct bar model_bar(const struct judge *judge, const struct data_sheet *sheet, const struct gpu_test *test,
                            enum figure figure)
{
    struct bar bar = {BAR_MODEL, data_sheet_expected(sheet, figure), MEASURED_LINE,
                      data_sheet_is_measured(sheet, figure) ? MEASURED_LINE : DERIVED_LINE};
    double carried = figure > FIGURE_MEMORY ? host_link_share(judge, sheet, test) : 1;
    if (!(carried >= 1))
        bar.fail_under = DERIVED_LINE * (isnan(carried) ? HIDDEN_LINK_SHARE : carried);
    return bar;
}

/* The bar that holds whatever the other GPUs do. */
static struct bar own_bar(const struct judge *judge, const struct data_sheet *sheet, const struct gpu_test *test,
                          enum figure figure)
{
    double minimum = judge->facts->request.plan.expect.each_gpu.of[figure];
    /* Without cuBLAS, the figure is that of the copy engines. */
    bool understated = figure == FIGURE_MEMORY && test->cublas_problem.cause;
    if (understated || (isnan(minimum) && !sheet))
        return (struct bar){BAR_NONE, NAN, NAN, NAN};
    return isnan(minimum) ? model_bar(judge, sheet, test, figure) : (struct bar){BAR_PLAN, minimum, 1, 1};
}

enum status status_against(const struct bar *bar, double figure)
{
    return figure < bar->fail_under * bar->value   ? STATUS_FAIL
           : figure < bar->warn_under * bar->value ? STATUS_WARN
                                                   : STATUS_PASS;
}

/* What the GPUs of one model under one cuBLAS gave. */
struct peers {
    struct figures median, fastest;
};

static struct bar strictest_bar(struct bar own, const struct peers *peers, enum figure figure, double measured)
{
    /* Some GPUs of a healthy host are further from its memory than others. */
    bool of_host = figure > FIGURE_MEMORY;
    struct bar median = {BAR_PEERS, peers->median.of[figure], of_host ? 0.8 : 0.9, of_host ? 0.6 : 0.85};
    /* A derived figure is a measured one as far as any GPU here reaches it, even if most are slow. */
    struct bar reached = {BAR_REACHED, fmin(own.value, peers->fastest.of[figure]), MEASURED_LINE, MEASURED_LINE};
    struct bar bar = own;
    if (own.kind == BAR_MODEL && !of_host && status_against(&reached, measured) > status_against(&bar, measured))
        bar = reached;
    if (status_against(&median, measured) > status_against(&bar, measured) ||
        (status_against(&median, measured) == status_against(&bar, measured) && bar.kind != BAR_PLAN))
        bar = median;
    return bar;
}

static void set_bars(const struct judge *judge, const struct data_sheet *sheet, const struct peers *peers,
                     struct gpu_test *test, struct gpu_bars *bars)
{
    bool by_plan = false, by_measurement = false, by_peak = false;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        struct bar own = own_bar(judge, sheet, test, figure);
        test->expected.of[figure] = own.value;
        test->lines.of[figure] = own.fail_under * own.value;
        bars->of[figure] = strictest_bar(own, peers, figure, test->measured.of[figure]);
        by_plan |= own.kind == BAR_PLAN;
        if (sheet && own.kind == BAR_MODEL && !isnan(own.value))
            *(data_sheet_is_measured(sheet, figure) ? &by_measurement : &by_peak) = true;
    }
    test->peers = peers->median;
    AUTO_TEXT basis = {0};
    if (by_plan)
        text_add(&basis, "the plan's minimums");
    if (by_measurement)
        text_add_item(&basis, ", and else ", "measurements of the %s", sheet->name);
    if (by_peak)
        text_add_item(&basis, ", and else ", "a share of the data sheet of the %s", sheet->name);
    replace_string(&test->basis, basis.data);
}

/* `indexes` are those of the tests of one model under one cuBLAS. */
static void set_bars_of_peers(struct judge *judge, const json_t *indexes, struct gpu_bars *bars)
{
    struct gpu_test *tests = judge->result->gpus.at;
    struct peers peers;
    const json_t *index;
    size_t i;
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        AUTO(list_free) real_list figures = {0};
        json_array_foreach (indexes, i, index)
            if (!isnan(tests[json_integer_value(index)].measured.of[figure]))
                *PUSH(&figures) = tests[json_integer_value(index)].measured.of[figure];
        peers.median.of[figure] = figures.count < LEAST_PEERS ? NAN : median(figures.at, figures.count);
        peers.fastest.of[figure] = percentile(figures.at, figures.count, 100);
    }
    const char *model = tests[json_integer_value(json_array_get(indexes, 0))].model;
    const struct data_sheet *sheet = catalog_data_sheet(judge->catalog, model);
    json_array_foreach (indexes, i, index)
        set_bars(judge, sheet, &peers, &tests[json_integer_value(index)], &bars[json_integer_value(index)]);
}

struct gpu_bars *judge_set_gpu_bars(struct judge *judge)
{
    struct gpu_bars *bars = xcalloc(judge->result->gpus.count + 1, sizeof *bars);
    AUTO_JSON *kinds = json_object();
    EACH (test, &judge->result->gpus) {
        if (!test->name)
            continue;
        AUTO_FREE char *kind = xformat("%s\n%s", test->model ? test->model : "",
                                       test->library && !test->cublas_problem.cause ? test->library : "");
        if (!json_object_get(kinds, kind))
            json_object_set_new_nocheck(kinds, kind, json_array());
        json_array_append_new(json_object_get(kinds, kind), json_integer(test - judge->result->gpus.at));
    }
    const char *kind;
    json_t *indexes;
    json_object_foreach (kinds, kind, indexes)
        set_bars_of_peers(judge, indexes, bars);
    return bars;
}

enum status status_of_kept(double kept)
{
    return status_against(&(struct bar){BAR_NONE, 1, 0.93, 0.85}, kept);
}
