/* Finds the models that were not trained, and the plan's limits for training that nothing was measured for. */
#include "checks/training/check.h"
#include "judge/findings.h"

static const struct training *find_complete(const struct result *result, int model, size_t min_nodes)
{
    EACH (training, &result->trainings)
        if (!training->baseline && training->complete && (model == UNKNOWN || training->model == model) &&
            training->nodes.count >= min_nodes)
            return training;
    return NULL;
}

void training_judge_unmeasured(struct judge *judge)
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
        finding_add(judge, "coverage-short", NULL, NULL, "the plan has limits for training, but no training ran");
    if (listed && !isnan(limits->min_checkpoint_gbs) && !request->plan.training.checkpoints)
        finding_add(judge, "coverage-short", NULL, NULL,
                    "the plan sets min_checkpoint_gbs, but only a temporary folder was tested. Name the storage with "
                    "--checkpoints");
    EACH (model, &models) {
        if (listed && !(check_counts_towards_limits(judge, &training_check) && find_complete(result, *model, 1)))
            finding_add(judge, "coverage-short", NULL, NULL, "%s was not trained", model_names[*model]);
        else if (listed && !isnan(limits->min_scaling_efficiency) && !find_complete(result, *model, 2) &&
                 model == models.at)
            finding_add(judge, "coverage-short", NULL, NULL,
                        "the plan sets min_scaling_efficiency, but measuring it needs at least two nodes");
    }
}
