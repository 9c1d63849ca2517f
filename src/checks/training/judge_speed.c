/* Whether a training is slow and, read beside the collectives and the links, whether the cluster or the application is
 * the reason. */
#include <stdlib.h>

#include "base/stats.h"
#include "checks/training/check.h"
#include "checks/training/judge.h"

/* CPUs are shared with everything else, and their small models have little compute to hide anything behind. */
static const struct training_limits ON_GPUS = {.min_scaling_efficiency = 0.8,
                                               .max_data_share = 0.1,
                                               .max_compute_ratio = 1.2},
                                    ON_CPUS = {
                                        .min_scaling_efficiency = 0.25, .max_data_share = 0.3, .max_compute_ratio = 2};

/* How many times the usual wait for data is a node's own trouble. */
static const double STANDS_OUT = 4;

/* A GPU that computes this many times as long as the others fails, however the training scales. */
static const double GROSS_COMPUTE_RATIO = 2;

/* Each from the most exact to the least. */
static const char *const network_faults[] = {"link-down",
                                             "link-slow",
                                             "link-errors",
                                             "mtu-mismatch",
                                             "link-rate-low",
                                             "gpu-nic-path-slow",
                                             "node-slow",
                                             "uplink-slow",
                                             "switch-slow",
                                             "rail-slow",
                                             "nvlink-degraded",
                                             "socket-fallback",
                                             "gpudirect-off",
                                             "transport-wrong",
                                             "acs-enabled",
                                             "pcie-degraded",
                                             "fabric-slow",
                                             "bisection-low",
                                             "fabric-congested",
                                             "bandwidth-low",
                                             "bandwidth-unsteady",
                                             "latency-high",
                                             NULL};
static const char *const gpu_faults[] = {"gpu-throttled", "gpu-slow", NULL};

struct inquiry {
    struct judge *judge;
    struct training *training;
    const char *label;
    const struct training_limits *asked, *usual;
    struct alone alone;
    struct text shortfall; /* the lines that it misses */
    double lost_ms;        /* of a step, against the nodes by themselves or else against the plan's minimum */
};

static double either(double asked, double usual)
{
    return isnan(asked) ? usual : asked;
}

static void find_shortfall(struct inquiry *it)
{
    struct training *training = it->training;
    bool tokens = training->model == MODEL_TRANSFORMER;
    double step_ms = training->step.mean_ms, alone_ms = it->alone.step_ms;
    double each = (tokens ? training->tokens_per_s : training->samples_per_s) / (double)training->ranks.count;
    double least_each = tokens ? it->asked->min_tokens_per_s_per_gpu : it->asked->min_samples_per_s_per_gpu;
    double least_efficiency = either(it->asked->min_scaling_efficiency, it->usual->min_scaling_efficiency);
    if (!isnan(least_each) && !(each >= least_each)) {
        text_add(&it->shortfall, "gives %s %s/s for each %s, and the plan's minimum is %g", figure_label(each).text,
                 tokens ? "tokens" : "samples", training->ranks.at->device ? "GPU" : "rank", least_each);
        it->lost_ms = step_ms * (1 - each / least_each);
    }
    if (training->nodes.count < 2)
        return;
    training->scaling_efficiency = alone_ms / step_ms;
    if (isnan(alone_ms))
        finding_add(it->judge, "coverage-short", NULL, NULL, "%s has no node's own speed to be held against",
                    it->label);
    if (training->scaling_efficiency < least_efficiency) {
        text_add_item(&it->shortfall, ". It ",
                      "scales at %.0f%%, under the %s %g%%: a step takes %s ms, and %s on one node",
                      floor(100 * training->scaling_efficiency),
                      isnan(it->asked->min_scaling_efficiency) ? "default of" : "plan's", 100 * least_efficiency,
                      figure_label(step_ms).text, figure_label(alone_ms).text);
        it->lost_ms = step_ms - alone_ms;
    }
}

static void grade(const struct inquiry *it, size_t first, enum status status)
{
    for (size_t i = first; i < it->judge->result->findings.count; i++)
        it->judge->result->findings.at[i].status = (int)status;
}

/* These return the most that it costs a step. */
static double judge_data(const struct inquiry *it)
{
    const struct training *training = it->training;
    double most_share = either(it->asked->max_data_share, it->usual->max_data_share), worst_ms = 0;
    AUTO(rank_notes_free) struct rank_notes notes = rank_notes_for(training);
    EACH (rank, &training->ranks) {
        if (rank->data_ms <= most_share * training->step.mean_ms)
            continue;
        notes.of[rank->rank] =
            xformat("waits %s ms for each batch of %s, %.0f%% of a step, with %lld loader worker%s",
                    figure_label(rank->data_ms).text, training->data ? training->data : "generated data",
                    100 * rank->data_ms / training->step.mean_ms, (long long)training->loader_workers,
                    plural(training->loader_workers));
        worst_ms = fmax(worst_ms, rank->data_ms);
    }
    /* While the ranks wait for the one with the slowest loader, their own catch up. So when all loaders are slow, only
     * one rank may show it, and the nodes by themselves tell whether that one is any different. */
    notes.of_no_node = worst_ms < STANDS_OUT * it->alone.data_ms;
    notes.of_no_gpu = true;
    judge_noted_ranks(it->judge, training, &notes, "data-loading-slow", it->label, true);
    return worst_ms;
}

/* Of the ranks that compute for more than `least_ratio` times the median, and at most `most_ratio` times. */
static double judge_stragglers_between(const struct inquiry *it, double least_ratio, double most_ratio)
{
    const struct training *training = it->training;
    double worst_ms = 0;
    AUTO(rank_notes_free) struct rank_notes notes = rank_notes_for(training);
    AUTO(list_free) real_list all_ms = {0};
    EACH (rank, &training->ranks)
        *PUSH(&all_ms) = rank->compute_ms;
    double usual_ms = percentile(all_ms.at, all_ms.count, 50);
    /* In a step that is mostly something else, a difference in compute holds nobody up. */
    double ratio = either(it->asked->max_compute_ratio, it->usual->max_compute_ratio);
    double least_excess_ms = training->step.mean_ms * (1 - 1 / ratio) / 2;
    EACH (rank, &training->ranks) {
        if (rank->compute_ms <= least_ratio * usual_ms || rank->compute_ms > most_ratio * usual_ms ||
            rank->compute_ms - usual_ms < least_excess_ms)
            continue;
        notes.of[rank->rank] = xformat("computes for %s ms in a step, and the others for %s and then wait for it",
                                       figure_label(rank->compute_ms).text, figure_label(usual_ms).text);
        worst_ms = fmax(worst_ms, rank->compute_ms - usual_ms);
    }
    judge_noted_ranks(it->judge, training, &notes, "rank-straggling", it->label, false);
    return worst_ms;
}

static double judge_stragglers(const struct inquiry *it)
{
    const size_t *findings = &it->judge->result->findings.count;
    double asked = it->asked->max_compute_ratio;
    double failing_ratio = either(asked, it->usual == &ON_GPUS ? GROSS_COMPUTE_RATIO : INFINITY);
    size_t first = *findings;
    double worst_ms = judge_stragglers_between(it, failing_ratio, INFINITY);
    grade(it, first, STATUS_FAIL);
    first = *findings;
    worst_ms = fmax(worst_ms, judge_stragglers_between(it, either(asked, it->usual->max_compute_ratio), failing_ratio));
    grade(it, first, STATUS_WARN);
    return worst_ms;
}

/* What another check found on these nodes. Where `from` is given, only on a node that a finding since then names. */
static const struct finding *find_fault(const struct inquiry *it, const char *const *causes, size_t from)
{
    const struct result *result = it->judge->result;
    const struct finding *best = NULL;
    EACH (finding, &result->findings) {
        int order = name_index(causes, finding->cause);
        if (order < 0 || finding->status < STATUS_WARN || streq(finding->check, training_check.name) ||
            (best && order >= name_index(causes, best->cause)))
            continue;
        bool concerns = from == SIZE_MAX && (finding->node ? strings_have(&it->training->nodes, finding->node)
                                                           : causes == gpu_faults || it->training->nodes.count > 1);
        for (size_t i = from; i < result->findings.count; i++)
            concerns |= streq(result->findings.at[i].node, finding->node);
        best = concerns ? finding : best;
    }
    return best;
}

static bool collectives_are_good(const struct inquiry *it)
{
    bool measured = false;
    EACH (sweep, &it->judge->result->benchmarks)
        measured |= sweep->status == STATUS_PASS && sweep_takes_limits(sweep) && sweep->expected.basis &&
                    (sweep->node_count > 1) == (it->training->nodes.count > 1);
    return measured;
}

static bool links_are_good(const struct inquiry *it)
{
    const struct fabric *fabric = &it->judge->result->fabric;
    bool good = fabric->rails.count && it->training->nodes.count > 1;
    EACH (rail, &fabric->rails)
        good = good && rail->at_line_rate;
    return good;
}

static void blame_infrastructure(const struct inquiry *it, const struct finding *fault)
{
    AUTO_FREE char *part =
        xformat("%s%s%s%s%s", fault->cause, fault->node || fault->device ? " on " : "", fault->node ? fault->node : "",
                fault->node && fault->device ? " " : "", fault->device ? fault->device : "");
    AUTO_FREE char *fix = xformat("Mend what %s found, and train again.", fault->check);
    it->training->bottleneck = BOTTLENECK_INFRASTRUCTURE;
    replace_string(&finding_add(it->judge, "training-slow", NULL, NULL, "%s %s. The infrastructure is the reason: %s",
                                it->label, it->shortfall.data, part)
                        ->fix,
                   fix);
}

static void blame_communication(const struct inquiry *it)
{
    struct training *training = it->training;
    const char *good = collectives_are_good(it) ? "collectives" : links_are_good(it) ? "links" : NULL;
    AUTO_FREE char *reason =
        good ? xformat("The %s are good, so the reason is in the application, or in how PyTorch uses them", good)
             : xstrdup("No check shows whether the network gives what it should");
    training->bottleneck = BOTTLENECK_COMMUNICATION;
    struct finding *finding =
        finding_add(it->judge, "training-slow", NULL, NULL, "%s %s. The ranks wait %s ms of a step for gradients. %s",
                    it->label, it->shortfall.data, figure_label(training->communication_ms).text, reason);
    replace_string(
        &finding->fix,
        good ? "Check that PyTorch's own NCCL finds the network's plugin and settings. If it does, a step has "
               "too little compute for this network: raise the plan's training.batch_size."
             : "Run the links and multi-node checks too, with the NICs' rate in the plan's expect.");
}

static void blame_compute(const struct inquiry *it)
{
    it->training->bottleneck = BOTTLENECK_COMPUTE;
    finding_add(it->judge, "training-slow", NULL, NULL,
                "%s %s. Every rank computes for about %s ms of a step, and no check shows a slow part", it->label,
                it->shortfall.data, figure_label(it->training->compute_ms).text);
}

/* The findings from `first` to `end` are the reason, so they fail, and no other has to say that it is slow. */
static void blame_application(const struct inquiry *it, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        struct finding *finding = &it->judge->result->findings.at[i];
        char *evidence = xformat("%s. So it %s%s", finding->evidence, it->shortfall.data,
                                 collectives_are_good(it) ? ". The collectives are good" : "");
        free(finding->evidence);
        finding->evidence = evidence;
        finding->status = STATUS_FAIL;
    }
}

void judge_training_speed(struct judge *judge, struct training *training, const char *label)
{
    const size_t *findings = &judge->result->findings.count;
    struct inquiry it = {.judge = judge,
                         .training = training,
                         .label = label,
                         .alone = training_alone(judge->result, training),
                         .asked = &judge->facts->request.plan.expect.training,
                         .usual = training->ranks.at->device ? &ON_GPUS : &ON_CPUS};
    find_shortfall(&it);
    size_t of_data = *findings;
    double data_ms = judge_data(&it);
    grade(&it, of_data, isnan(it.asked->max_data_share) ? STATUS_WARN : STATUS_FAIL);
    size_t of_stragglers = *findings;
    double straggling_ms = judge_stragglers(&it), application_ms = fmax(data_ms, straggling_ms);
    bool straggles = straggling_ms > data_ms;
    const struct finding *fault = straggles ? find_fault(&it, gpu_faults, of_stragglers) : NULL;
    if (application_ms > 0)
        training->bottleneck = fault       ? BOTTLENECK_INFRASTRUCTURE
                               : straggles ? BOTTLENECK_STRAGGLER
                                           : BOTTLENECK_DATA_LOADING;
    if (!it.shortfall.length)
        return;

    /* The rank that comes last waits for nobody, so its communication is the network's own. */
    double network_ms = INFINITY;
    EACH (rank, &training->ranks)
        network_ms = fmin(network_ms, rank->communication_ms);
    bool by_application = application_ms > network_ms;
    bool waits = training->communication_ms >= fmax(it.lost_ms / 2, training->step.mean_ms / 10);
    if (!by_application)
        fault = find_fault(&it, waits ? network_faults : gpu_faults, SIZE_MAX);
    if (fault)
        blame_infrastructure(&it, fault);
    else if (by_application)
        blame_application(&it, straggles ? of_stragglers : of_data, straggles ? *findings : of_stragglers);
    else if (waits)
        blame_communication(&it);
    else
        blame_compute(&it);
    text_free(&it.shortfall);
}
