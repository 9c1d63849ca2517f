/* Whether each training reached its end, learned, kept its replicas alike, and could save and resume. */
#include "checks/training/judge.h"
#include "checks/training/check.h"
#include "sweep/judge/sweep.h"

/* A model that learns nothing wavers by less than this. Either one here loses a tenth within its first steps. */
static const double LEAST_FALL = 0.02;

/* Unlike processors may round the optimizer's step differently. */
static const double NORM_TOLERANCE = 1e-3;

static void fit_fixes(struct judge *judge, size_t first)
{
    for (struct finding *finding = judge->result->findings.at + first; first < judge->result->findings.count;
         first++, finding++) {
        if (streq(finding->cause, "out-of-memory"))
            replace_string(&finding->fix, "Free the memory, or lower the plan's training.batch_size.");
        if (streq(finding->cause, "port-blocked") && !finding->node)
            replace_string(&finding->fix, "Allow TCP between the nodes on any port: NCCL and Gloo choose their own.");
        if (streq(finding->cause, "collective-failed"))
            replace_string(&finding->fix, "Repeat with `--env NCCL_DEBUG=INFO`, and read the first warning. On CPUs, "
                                          "check that the nodes reach each other on any TCP port, as Gloo needs.");
    }
}

/* Its ranks stop, and NCCL finds its paths, as a sweep's do. */
static int judge_as_a_sweep(struct judge *judge, struct training *training, const char *label)
{
    const struct inventory *node = facts_node(judge->facts, training->nodes.at[0]);
    size_t before = judge->result->findings.count;
    struct sweep sweep;
    shape_init(&sweep_shape, &sweep);
    sweep.backend = training->ranks.at->device ? BACKEND_NCCL : BACKEND_HOST;
    sweep.nodes = training->nodes;
    sweep.node_count = (int64_t)training->nodes.count;
    sweep.complete = training->complete;
    sweep.stops = training->stops;
    sweep.routes = training->routes;
    judge_stops(judge, &sweep, label);
    if (judge->result->findings.count > before)
        fit_fixes(judge, before);
    return (int)judge_sweep_routes(judge, &sweep, label,
                                   node && node->gpus.count ? catalog_gpu(judge->catalog, node->gpus.at->model) : NULL);
}

static void judge_loss(struct judge *judge, const struct training *training, const char *label)
{
    const char *node = training->nodes.count == 1 ? training->nodes.at[0] : NULL;
    if (isnan(training->first_loss + training->last_loss))
        finding_add(judge, "training-diverged", node, NULL, "%s: the loss is not a number", label);
    else if (training->last_loss > (1 - LEAST_FALL) * training->first_loss)
        finding_add(judge, "training-diverged", node, NULL, "%s: the loss does not fall: it goes from %.2f to %.2f",
                    label, training->first_loss, training->last_loss);
}

static char *weights_key(const struct training_rank *rank)
{
    return xformat("%s\n%s", rank->processor, rank->weights);
}

static void judge_replicas(struct judge *judge, const struct training *training, const char *label)
{
    AUTO_JSON *by_processor = json_object(), *by_weights = json_object();
    AUTO(rank_notes_free) struct rank_notes notes = rank_notes_for(training);
    double least_norm = INFINITY, greatest_norm = 0;
    size_t before = judge->result->findings.count, odd = 0;
    EACH (rank, &training->ranks) {
        AUTO_FREE char *key = weights_key(rank);
        json_count_up(by_processor, rank->processor, 1);
        json_count_up(by_weights, key, 1);
        least_norm = fmin(least_norm, rank->weights_norm);
        greatest_norm = fmax(greatest_norm, rank->weights_norm);
    }
    EACH (rank, &training->ranks) {
        AUTO_FREE char *key = weights_key(rank);
        if (2 * json_get_int(by_weights, key) > json_get_int(by_processor, rank->processor))
            continue;
        notes.of[rank->rank] = xstrdup("ends with other weights than the other replicas");
        odd++;
    }
    if (odd && 2 * odd < training->ranks.count)
        judge_noted_ranks(judge, training, &notes, "training-diverged", label, false);
    else if (odd || greatest_norm > least_norm * (1 + NORM_TOLERANCE))
        finding_add(judge, "training-diverged", training->nodes.count == 1 ? training->nodes.at[0] : NULL, NULL,
                    "%s: the replicas end with different weights, and no rank stands out", label);
    for (size_t i = before; i < judge->result->findings.count; i++)
        replace_string(
            &judge->result->findings.at[i].fix,
            "All replicas take the same steps, so bits were changed in a GPU, in memory or on their way. Run "
            "the gpu and multi-node checks, and don't train there until the reason is found.");
}

static void judge_checkpoint(struct judge *judge, struct training *training, const char *label)
{
    const struct checkpoint *checkpoint = &training->checkpoint;
    double least_gbs = judge->facts->request.plan.expect.training.min_checkpoint_gbs;
    size_t before = judge->result->findings.count;
    AUTO(rank_notes_free) struct rank_notes notes = rank_notes_for(training);
    EACH (rank, &training->ranks)
        if (rank->checkpoint_error)
            notes.of[rank->rank] = xformat("failed at its checkpoint: %s", rank->checkpoint_error);
    judge_noted_ranks(judge, training, &notes, "checkpoint-failed", label, true);
    if (judge->result->findings.count == before && !(checkpoint->resumed && checkpoint->bytes > 0))
        finding_add(judge, "checkpoint-failed", NULL, NULL, "%s: not every rank resumed from a checkpoint", label);
    if (checkpoint->folder && fmin(checkpoint->write_gbs, checkpoint->read_gbs) < least_gbs)
        finding_add(judge, "checkpoint-slow", NULL, NULL,
                    "%s: %s of checkpoints were written at %s GB/s and read at %s, and the plan's minimum is %g", label,
                    bytes_label(checkpoint->bytes).text, figure_label(checkpoint->write_gbs).text,
                    figure_label(checkpoint->read_gbs).text, least_gbs);
    if (judge->result->findings.count > before && training->bottleneck == UNKNOWN)
        training->bottleneck = BOTTLENECK_CHECKPOINTS;
}

static void judge_training(struct judge *judge, struct training *training)
{
    size_t before = judge->result->findings.count;
    AUTO_FREE char *label =
        training->baseline ? xformat("%s by itself", model_names[training->model]) : training_label(training);
    training->complete = training->complete && training_sum_up(training, &judge->facts->request.plan.training);
    int status = judge_as_a_sweep(judge, training, label);
    if (training->complete) {
        judge_loss(judge, training, label);
        judge_replicas(judge, training, label);
    }
    if (training->complete && !training->baseline) {
        judge_training_speed(judge, training, label);
        judge_checkpoint(judge, training, label);
    }
    bool explained = judge->result->findings.count > before, lost = training_has_stop(training, STOP_LOST);
    if (!training->complete && !explained && !lost && judge->facts->end.reason == END_FINISHED)
        finding_add(judge, "run-truncated", NULL, NULL, "%s ended before all of its ranks had reported", label);
    training->status = training->complete || explained ? MAX(status, (int)judge_worst_since(judge, before))
                       : lost                          ? STATUS_SKIP
                                                       : STATUS_INCOMPLETE;
    AUTO_FREE char *summary = training_summary(training);
    replace_string(&training->summary, summary);
}

/* Each model meets the same fault, which is said once and at its gravest. */
static void drop_repeats(struct judge *judge, size_t first)
{
    struct result *result = judge->result;
    AUTO_JSON *told = json_object();
    for (struct finding *finding = result->findings.at + first; finding < result->findings.at + result->findings.count;
         finding++) {
        const char *cause = finding->cause;
        if (!finding->node && !streq(cause, "data-loading-slow") && !streq(cause, "checkpoint-failed"))
            continue;
        AUTO_FREE char *key =
            xformat("%s %s %s", cause, finding->node ? finding->node : "", finding->device ? finding->device : "");
        int64_t earlier = json_get_int(told, key);
        struct finding *repeat = earlier < 0                                             ? NULL
                                 : result->findings.at[earlier].status < finding->status ? &result->findings.at[earlier]
                                                                                         : finding;
        if (repeat != finding)
            json_object_set_new(told, key, json_integer(finding - result->findings.at));
        if (repeat)
            repeat->status = STATUS_SKIP;
    }
    judge_drop_skipped(judge, first);
}

void judge_trainings(struct judge *judge)
{
    struct result *result = judge->result;
    size_t before = result->findings.count;
    AUTO_JSON *nodes = json_object();
    EACH (training, &judge->facts->trainings)
        shape_copy(&training_shape, PUSH(&result->trainings), training);
    EACH (training, &result->trainings) {
        judge_training(judge, training);
        EACH (node, &training->nodes)
            json_object_set_new(nodes, *node, json_true());
    }
    if (result->findings.count == before)
        return;
    drop_repeats(judge, before);
    judge_merge_common(judge, before, json_object_size(nodes));
}

static const struct training *judged(const struct result *result, int model, size_t least_nodes)
{
    EACH (training, &result->trainings)
        if (!training->baseline && training->complete && (model == UNKNOWN || training->model == model) &&
            training->nodes.count >= least_nodes)
            return training;
    return NULL;
}

void judge_untrained_limits(struct judge *judge)
{
    const struct result *result = judge->result;
    const struct request *request = &result->request;
    const struct training_limits *limits = &request->plan.expect.training;
    bool listed = plan_has_check(&request->plan, &training_check);
    if (request->command != COMMAND_RUN || (!listed && (request->checks_named || request->retest)))
        return;
    AUTO(list_free) choice_list models = {0};
    training_models(&request->plan.training, limits, &models);
    if (!listed && training_limits_any(limits))
        finding_add(judge, "coverage-short", NULL, NULL, "the plan has limits for training, and nothing was trained");
    if (listed && !isnan(limits->min_checkpoint_gbs) && !request->plan.training.checkpoints)
        finding_add(judge, "coverage-short", NULL, NULL,
                    "the plan has a min_checkpoint_gbs, and only a temporary folder was tried; name the storage with "
                    "--checkpoints");
    EACH (model, &models) {
        if (listed && !(judge_counts(judge, &training_check) && judged(result, *model, 1)))
            finding_add(judge, "coverage-short", NULL, NULL, "%s was not trained", model_names[*model]);
        else if (listed && !isnan(limits->min_scaling_efficiency) && !judged(result, *model, 2) && model == models.at)
            finding_add(judge, "coverage-short", NULL, NULL,
                        "the plan has a min_scaling_efficiency, which takes two nodes to measure");
    }
}
