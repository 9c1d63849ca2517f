/* Each model on every healthy node by itself, and then on all of them together. */
#include "checks/links/check.h"
#include "checks/training/check.h"
#include "checks/training/run_job.h"
#include "judge/judge.h"

/* What keeps PyTorch from running there, the packages check has said. */
static bool can_train(const struct inventory *node)
{
    const struct python *python = node ? &node->python : NULL;
    return node && !streq(python->cause, "python-missing") && !streq(python->cause, "torch-missing") &&
           (python->gpus == UNKNOWN || python->gpus >= (int64_t)node->gpus.count);
}

/* Drops those that were lost, or that what was measured since keeps out of that work. */
static void keep_fit(const struct lead *lead, enum work work, int_list *members)
{
    AUTO_JSON *unfit = judge_excluded_nodes(&lead->facts, &lead->catalog);
    size_t kept = 0;
    EACH (index, members) {
        const struct member *member = &lead->members.at[*index];
        if (can_train(lead_usable_node(lead, (size_t)*index)) &&
            !((member->barred | exclusions_of_node(unfit, member->node)) & work))
            members->at[kept++] = *index;
    }
    members->count = kept;
}

static void announce(struct lead *lead, const struct training_config *recipe, const char *how, size_t nodes)
{
    AUTO_FREE char *doing = xformat("%s on %s%zu node%s%s", model_names[recipe->model], *how ? "each of " : "", nodes,
                                    plural((int64_t)nodes), how);
    lead_record(lead, fact_progress(check_id(&training_check), doing));
}

/* Leaves the members that reached the end. */
static bool train_apart(struct lead *lead, const struct training_config *recipe, int_list *members)
{
    AUTO_FREE struct training_job *jobs = xcalloc(members->count, sizeof *jobs);
    announce(lead, recipe, " by itself", members->count);
    for (size_t i = 0; i < members->count; i++)
        training_job_add(lead, &jobs[i], recipe, &members->at[i], 1, true);
    bool going = jobs_run(lead);
    size_t kept = 0;
    for (size_t i = 0; i < members->count; i++)
        if (training_job_record(lead, &jobs[i]))
            members->at[kept++] = members->at[i];
    members->count = kept;
    return going;
}

/* A training that stops and shows a node to be unfit is run again without that node. One that shows none leaves no
 * members, since the next would only stop again, at the cost of another timeout. */
static bool train_together(struct lead *lead, const struct training_config *recipe, int_list *members)
{
    AUTO(list_free) int_list team = {0};
    enum work work = members->count > 1 ? WORK_WITH_OTHERS : WORK_WITHIN_NODE;
    EACH (member, members)
        *PUSH(&team) = *member;
    keep_fit(lead, work, &team);
    while (team.count) {
        struct training_job job = {0};
        size_t before = team.count;
        announce(lead, recipe, "", team.count);
        training_job_add(lead, &job, recipe, team.at, team.count, false);
        bool going = jobs_run(lead), complete = training_job_record(lead, &job);
        if (complete || !going)
            return going;
        keep_fit(lead, work, &team);
        if (team.count == before)
            team.count = members->count = 0;
    }
    return true;
}

static bool waits_for_the_network(const struct lead *lead)
{
    AUTO_RESULT result = {0};
    judge_facts(&lead->facts, &lead->catalog, &result);
    EACH (training, &result.trainings)
        if (training->nodes.count > 1 &&
            (training->bottleneck == BOTTLENECK_COMMUNICATION || training->bottleneck == BOTTLENECK_INFRASTRUCTURE))
            return true;
    return false;
}

/* Only the links check can say which part of the network is slow, so it is run even if it was not asked for. */
static bool locate_slow_link(struct lead *lead)
{
    const struct plan *plan = &lead->facts.request.plan;
    if (plan_has_check(plan, &links_check) || choices_have(&plan->skip, check_id(&links_check)) ||
        facts_check_end(&lead->facts, check_id(&links_check)) || !waits_for_the_network(lead))
        return true;
    lead->check = check_id(&links_check);
    bool going = links_run(lead);
    lead->check = check_id(&training_check);
    if (going)
        lead_record(lead, fact_check_end(check_id(&links_check), NULL));
    return going;
}

bool training_run(struct lead *lead)
{
    const struct plan *plan = &lead->facts.request.plan;
    AUTO(list_free) choice_list models = {0};
    AUTO(list_free) int_list members = {0};
    training_models(&plan->training, &plan->expect.training, &models);
    lead_members_fit_for(lead, WORK_WITHIN_NODE, &members);
    keep_fit(lead, WORK_WITHIN_NODE, &members);
    EACH (model, &models) {
        if (!members.count)
            break;
        struct training_config recipe = training_config_choose(lead, (enum network_model) * model, &members);
        if (recipe.ranks < 1)
            break;
        if ((members.count > 1 && !train_apart(lead, &recipe, &members)) || !train_together(lead, &recipe, &members) ||
            !locate_slow_link(lead))
            return false;
        keep_fit(lead, WORK_WITHIN_NODE, &members);
    }
    return true;
}
