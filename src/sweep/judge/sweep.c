/* The findings of one sweep: its results, how far it got and its bandwidth. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "sweep/judge/bandwidth.h"
#include "sweep/judge/bandwidth_dips.h"
#include "sweep/judge/isolated_rails.h"
#include "sweep/judge/locate_gpus.h"
#include "sweep/judge/nvls.h"
#include "sweep/judge/slow_nodes.h"
#include "sweep/judge/sweep.h"

struct subject {
    struct judge *judge;
    struct sweep *sweep;
    const char *label, *node;
};

/* The GPUs that the pairs single out. True if there are any, and `shown` is among them or is NULL. */
static bool name_wrong_gpus(const struct subject *it, const char *seen, const struct device *shown)
{
    if (!it->sweep->pairs.count)
        return false;
    AUTO_LOCATION location = locate_gpus(it->judge->facts, it->judge->catalog, it->sweep);
    bool named = false;
    EACH (culprit, &location.culprits) {
        if (culprit->trouble != TROUBLE_WRONG)
            continue;
        finding_add(it->judge, "wrong-results", culprit->device->node, culprit->device->name,
                    "%s. In pairs, this GPU (%s) gave wrong results with each of %" PRId64
                    " partners, and the others did not",
                    seen, culprit->device->pci, culprit->partners);
        named |= !shown || shown == culprit->device;
    }
    return named;
}

static void name_wrong_ranks(const struct subject *it, const char *seen)
{
    AUTO(list_free) choice_list ranks = {0};
    sweep_wrong_ranks(it->sweep, &ranks);
    const struct device *only =
        ranks.count == 1 && sweep_shares_results(it->sweep) ? sweep_device(it->sweep, ranks.at[0]) : NULL;
    if (name_wrong_gpus(it, seen, only))
        return;
    if (only) {
        finding_add(it->judge, "wrong-results", only->node, only->name, "%s, all on rank %" PRId64 "%s%s%s", seen,
                    only->rank, only->pci ? " (" : "", only->pci ? only->pci : "", only->pci ? ")" : "");
        return;
    }
    AUTO_TEXT where = {0};
    for (size_t i = 0; i < MIN(ranks.count, 16); i++)
        text_add(&where, "%s %d", i ? "," : ranks.count > 1 ? ", on ranks" : ", on rank", ranks.at[i]);
    finding_add(it->judge, "wrong-results", it->node, NULL, "%s%s%s", seen, text_string(&where),
                ranks.count > 16 ? " and more" : "");
}

static void judge_results(const struct subject *it, enum bandwidth_outcome outcome)
{
    const struct row *first = NULL;
    int64_t rows = 0;
    bool checked = false;
    EACH (row, &it->sweep->rows) {
        rows += row_wrong(row) > 0;
        first = first || !row_wrong(row) ? first : row;
        checked |= row->bytes && (row->out_of_place.wrong != UNKNOWN || !isnan(row->out_of_place.error));
    }
    if (!first)
        name_wrong_gpus(it, it->label, NULL);
    if (first) {
        int64_t wrong = MAX(first->out_of_place.wrong, first->in_place.wrong);
        AUTO_FREE char *seen =
            xformat("%s: %" PRId64 " wrong element%s at %s (wrong results in %" PRId64 " of %zu rows)", it->label,
                    wrong, plural(wrong), bytes_label(first->bytes).text, rows, it->sweep->rows.count);
        name_wrong_ranks(it, seen);
    } else if (it->sweep->out_of_bounds > 0) {
        finding_add(it->judge, "wrong-results", it->node, NULL, "%s: %" PRId64 " check%s of the results failed",
                    it->label, it->sweep->out_of_bounds, plural(it->sweep->out_of_bounds));
    } else if (!checked && it->sweep->rows.count) {
        struct finding *finding =
            finding_add(it->judge, "results-unchecked", NULL, NULL, "%s: no result was checked", it->label);
        if (outcome == BANDWIDTH_UNCLAIMED)
            finding->status = STATUS_INCOMPLETE; /* then nothing at all was judged */
    }
}

static void judge_extent(const struct subject *it)
{
    const struct sweep *sweep = it->sweep;
    int64_t reached = sweep_largest_bytes(sweep), asked = sweep_last_asked_bytes(sweep);
    AUTO_TEXT where = {0};
    if (reached == UNKNOWN)
        text_add(&where, "stops before its first row");
    else if (reached < asked)
        text_add(&where, "stops after %s, short of %s", bytes_label(reached).text, bytes_label(asked).text);
    else
        text_add(&where, "stops after %s, with no closing lines to show that it finished", bytes_label(reached).text);
    finding_add(it->judge, "run-truncated", NULL, NULL, "%s %s", it->label, where.data);
}

/* True if it named any. Otherwise it adds to `seen` what the pairs showed. */
static bool name_slow_gpus(const struct subject *it, struct text *seen)
{
    if (!it->sweep->pairs.count)
        return false;
    AUTO_LOCATION location = locate_gpus(it->judge->facts, it->judge->catalog, it->sweep);
    EACH (culprit, &location.culprits)
        if (culprit->trouble == TROUBLE_SLOW)
            finding_add(it->judge, "gpu-slow", culprit->device->node, culprit->device->name,
                        "this GPU (%s) gives %s GB/s in each of %" PRId64 " pairs, where the others give %s. %s",
                        culprit->device->pci, figure_label(culprit->busbw_gbs).text, culprit->partners,
                        figure_label(location.good_busbw_gbs).text, text_string(seen));
    if (location.troubles & TROUBLE_BIT(TROUBLE_SLOW) && !location.next[0])
        text_add(seen, location.slow_pairs ? ". Some pairs of GPUs are slow, but no GPU is in all of its pairs"
                                           : ". All pairs of GPUs are alike, so no one GPU is at fault");
    return location_has_culprit(&location, TROUBLE_SLOW);
}

static void judge_low_bandwidth(const struct subject *it, const struct bandwidth *bandwidth, const char *measured)
{
    const struct expectation *expectation = &bandwidth->expectation;
    AUTO_TEXT seen = {0};
    text_add(&seen, "%s, %.0f%% of the %s expected from %s", measured,
             floor(100 * bandwidth->busbw_gbs / expectation->busbw_gbs), figure_label(expectation->busbw_gbs).text,
             expectation->basis);
    if (name_slow_gpus(it, &seen) || judge_slow_nodes(it->judge, it->sweep, bandwidth, &seen))
        return;
    struct finding *finding = finding_add(it->judge, "bandwidth-low", it->node, NULL, "%s", seen.data);
    if (it->sweep->backend == BACKEND_HOST || it->sweep->transport > TRANSPORT_NVLINK)
        replace_string(
            &finding->fix,
            "Check the rate and the error counters of the NICs and their switch ports (`ibstat`, `ethtool -S`), and "
            "look for other traffic. `shakedown bench` with `--hosts` and `--nics` tests a part of them.");
    if (bandwidth->outcome == BANDWIDTH_SOMEWHAT_LOW)
        finding->status = STATUS_WARN;
    if (bandwidth->outcome == BANDWIDTH_UNDER_DERIVED) {
        char *fix =
            xformat("No published result says what this case should give, so this figure blames no hardware. If "
                    "your vendor states one, give it with `--min-busbw GBS` or in the plan's expect. %s",
                    finding->fix);
        free(finding->fix);
        finding->fix = fix;
        finding->status = STATUS_INCOMPLETE;
    }
}

static void judge_no_expectation(const struct subject *it, const struct bandwidth *bandwidth, const char *measured)
{
    const struct expectation *expectation = &bandwidth->expectation;
    AUTO_TEXT seen = {0};
    if (isnan(expectation->busbw_gbs))
        text_add(&seen, "%s, but %s", measured, expectation->basis);
    else
        text_add(&seen, "%s. At most %s could be expected from %s, but a healthy system may give less", measured,
                 figure_label(expectation->busbw_gbs).text, expectation->basis);
    if (bandwidth->fabric_gbit > 0) {
        int64_t gpus = MAX(it->sweep->ranks / MAX(it->sweep->node_count, 1), 1) * MAX(it->sweep->groups, 1);
        text_add(&seen, ". It would be right for a fabric of about %s Gb/s a node",
                 figure_label(bandwidth->fabric_gbit).text);
        if (it->sweep->node_count > 0)
            text_add(&seen, ", or %s for each GPU", figure_label(bandwidth->fabric_gbit / (double)gpus).text);
    } else if (it->sweep->backend == BACKEND_HOST && isnan(expectation->busbw_gbs)) {
        text_add(&seen, ". It would be right for a NIC of about %s Gb/s",
                 figure_label(bandwidth->busbw_gbs / 0.95 * 8).text);
    } else if (it->sweep->node_count == UNKNOWN) {
        text_add(&seen, ". Between many nodes it would be right for a fabric of about %s Gb/s a node",
                 figure_label(bandwidth->busbw_gbs / 0.95 * 8).text);
    }
    struct finding *finding = finding_add(it->judge, "no-expectation", NULL, NULL, "%s", seen.data);
    if (it->sweep->backend == BACKEND_HOST || it->judge->facts->request.platform.name)
        replace_string(&finding->fix,
                       it->sweep->backend == BACKEND_HOST && !expectation->ceiling
                           ? "Give a `--plan` whose expect has nic_gbit, or a hard line with `--min-busbw GBS`."
                           : "Give a hard line with `--min-busbw GBS`, or in the plan's expect.");
    if (it->sweep->collective == UNKNOWN) {
        char *fix = xformat("Name the collective with --collective. %s", finding->fix);
        free(finding->fix);
        finding->fix = fix;
    }
}

static void judge_too_small(const struct subject *it, const struct bandwidth *bandwidth, const char *measured)
{
    const struct sweep *sweep = it->sweep;
    /* A sweep that was cut short has its own finding, unless it would have been too small anyway. */
    if (!sweep->complete && (sweep->options.max_bytes < 0 || sweep->options.max_bytes >= 512 * MIB))
        return;
    struct finding *finding =
        finding_add(it->judge, "sweep-too-small", NULL, NULL, "%s, a size too small to show peak bandwidth%s", measured,
                    sweep->memory_limit_bytes >= 0 ? ", and memory allowed no more" : "");
    if (sweep->backend == BACKEND_NCCL && sweep->node_count != 1 && bandwidth->bytes >= GIB - MIB)
        replace_string(&finding->fix, "On this many ranks the bandwidth is still rising. Sweep up to a larger size, or "
                                      "test fewer nodes at a time.");
}

static void judge_bandwidth(const struct subject *it, const struct bandwidth *bandwidth)
{
    const struct sweep *sweep = it->sweep;
    AUTO_FREE char *measured = xformat("%s gives %s GB/s at %s", it->label, figure_label(bandwidth->busbw_gbs).text,
                                       bytes_label(bandwidth->bytes).text);
    switch (bandwidth->outcome) {
    case BANDWIDTH_UNCLAIMED:
        if (sweep->ranks == 1 && sweep->rows.count)
            finding_add(it->judge, "single-rank", it->node, NULL,
                        "%s moves no data between ranks, so no link was tested", it->label);
        break;
    case BANDWIDTH_MET:
        if (sweep->node_count == 2 && bandwidth->expectation.barely_loads_nics)
            finding_add(it->judge, "network-barely-tested", NULL, NULL,
                        "%s: with NVLS, so little crosses the network that a NIC at half speed can pass", it->label);
        break;
    case BANDWIDTH_SOMEWHAT_LOW:
    case BANDWIDTH_UNDER_DERIVED:
    case BANDWIDTH_LOW:
        judge_low_bandwidth(it, bandwidth, measured);
        break;
    case BANDWIDTH_IMPOSSIBLE:
        finding_add(it->judge, "bandwidth-impossible", NULL, NULL, "%s, over the %s that the raw links allow for %s",
                    measured, figure_label(bandwidth->expectation.bound_gbs).text, bandwidth->expectation.basis);
        break;
    case BANDWIDTH_TOO_SMALL:
        judge_too_small(it, bandwidth, measured);
        break;
    case BANDWIDTH_NO_EXPECTATION:
        judge_no_expectation(it, bandwidth, measured);
        break;
    }
    if (bandwidth->outcome == BANDWIDTH_MET || bandwidth->outcome == BANDWIDTH_SOMEWHAT_LOW)
        judge_dips(it->judge, sweep, bandwidth, it->label);
    if (sweep_hung(sweep) && !bandwidth_is_low(bandwidth->outcome)) {
        AUTO_TEXT seen = {0};
        text_add(&seen, "The pairs were tested because %s hung", it->label);
        name_slow_gpus(it, &seen);
    }
    if (sweep_average_too_low(&sweep->options, sweep->avg_busbw_gbs))
        finding_add(it->judge, "bandwidth-low", it->node, NULL,
                    "%s averages %s GB/s, under 90%% of NCCL_TESTS_MIN_BW=%g", it->label,
                    figure_label(sweep->avg_busbw_gbs).text, sweep->options.min_avg_busbw_gbs);
}

/* In a log. What a node has is judged by `hello`. */
static void judge_order(const struct subject *it)
{
    const struct sweep *sweep = it->sweep;
    const struct facts *facts = it->judge->facts;
    const char *model = sweep->devices.count ? sweep->devices.at[0].model : NULL;
    int64_t gpus = least_ordered_machine(facts, it->judge->catalog, model).gpus,
            used = sweep->ranks * MAX(sweep->groups, 1);
    /* A platform only says what a node has, and tests on a part of that are common. */
    bool ordered = facts->request.plan.expect.machine.gpus > 0;
    if (sweep->node_count > 0 && sweep->ranks > 0 && used < gpus * sweep->node_count)
        finding_add(it->judge, "coverage-short", it->node, NULL, "%s, and the %s %" PRId64 " GPUs in a node", it->label,
                    ordered ? "plan expects" : "platform has", gpus)
            ->status = ordered ? STATUS_INCOMPLETE : STATUS_WARN;
    if (!model && facts->request.plan.expect.machine.gpu && sweep->backend != BACKEND_HOST && sweep->rows.count)
        finding_add(it->judge, "gpu-model-unconfirmed", NULL, NULL,
                    "%s names no GPU, so it is judged as if it ran on the plan's %s", it->label,
                    facts->request.plan.expect.machine.gpu);
    EACH (device, &sweep->devices) {
        AUTO_FREE char *instead = gpu_ordered_instead(facts, it->judge->catalog, device->model);
        if (instead) {
            finding_add(it->judge, "gpu-model-wrong", device->node, device->name, "%s ran on %s, and %s", it->label,
                        device->model, instead);
            return;
        }
    }
}

static bool has_wrong_ranks(const struct sweep *sweep)
{
    AUTO(list_free) choice_list ranks = {0};
    sweep_wrong_ranks(sweep, &ranks);
    return ranks.count || sweep->out_of_bounds > 0;
}

/* Whether the findings of `whole` tell of wrong results, its own or those of its pairs. */
static bool tells_of_wrong_results(const struct judge *judge, const struct sweep *whole)
{
    AUTO_LOCATION location = locate_gpus(judge->facts, judge->catalog, whole);
    return has_wrong_ranks(whole) || location_has_culprit(&location, TROUBLE_WRONG);
}

/* A pair speaks through the sweep whose fault it locates, unless it met a stop or a wrong result that is new. */
static void judge_pair(const struct subject *it, enum bandwidth_outcome outcome)
{
    const struct sweep *whole = &it->judge->facts->sweeps.at[it->sweep->locates];
    if (whole->complete)
        judge_stops(it->judge, it->sweep, it->label);
    if (has_wrong_ranks(it->sweep) && !tells_of_wrong_results(it->judge, whole))
        judge_results(it, outcome);
    it->sweep->status = STATUS_SKIP;
}

void judge_sweep(struct judge *judge, struct sweep *sweep)
{
    size_t before = judge->result->findings.count;
    AUTO_FREE char *label = sweep_label(sweep);
    struct subject it = {judge, sweep, label, sweep_only_node(sweep)};
    struct bandwidth bandwidth = bandwidth_assess(judge->facts, judge->catalog, sweep);
    sweep->busbw_gbs = bandwidth.busbw_gbs;
    sweep_find_latency(sweep);
    sweep->expected.busbw_gbs = bandwidth.expectation.busbw_gbs;
    sweep->expected.line_gbs = bandwidth.line_gbs;
    sweep->expected.loads_all_nics = bandwidth.expectation.loads_all_nics && !isnan(bandwidth.line_gbs);
    replace_string(&sweep->expected.basis, bandwidth.expectation.basis);
    if (sweep->locates >= 0 && sweep->locates < sweep->id) {
        judge_pair(&it, bandwidth.outcome);
        return;
    }

    if (judge_stop_between_rails(judge, sweep, label))
        return;
    judge_stops(judge, sweep, label);
    if (sweep_has_stop(sweep, STOP_LOST)) {
        if (sweep->rows.count)
            judge_results(&it, BANDWIDTH_MET);
        sweep->status = judge->result->findings.count > before ? (int)judge_worst_since(judge, before) : STATUS_SKIP;
        return;
    }
    /* A stop has said why it ended early, and so has the end record of a run that was interrupted. */
    bool explained = judge->result->findings.count > before || judge->facts->end.reason != END_FINISHED ||
                     (sweep->source && sweep_has_stop(sweep, STOP_ENDED));
    bool log_stops_short = sweep->source && !sweep_has_stop(sweep, STOP_ENDED) &&
                           sweep_largest_bytes(sweep) < sweep_last_asked_bytes(sweep);
    if (sweep->complete ? !sweep->rows.count && !explained : !explained || log_stops_short)
        judge_extent(&it);
    judge_results(&it, bandwidth.outcome);
    int of_routes = (int)judge_sweep_routes(judge, sweep, label, bandwidth.gpu);
    if (judge_path(judge, sweep, bandwidth.gpu))
        judge_bandwidth(&it, &bandwidth);
    judge_nvls(judge, sweep, label);
    judge_latency(judge, sweep, bandwidth.gpu);
    if (sweep->source)
        judge_order(&it);
    sweep->status = MAX((int)judge_worst_since(judge, before), sweep->complete ? STATUS_PASS : STATUS_INCOMPLETE);
    sweep->status = MAX(sweep->status, of_routes);
}
