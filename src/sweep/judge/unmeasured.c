/* Finds limits of the plan that no sweep was compared with. */
#include "base/text.h"
#include "sweep/judge/sweep.h"

static bool has_limits(const struct check_limits *limits)
{
    bool any = limits_any(&limits->any);
    for (int collective = 0; collective < COLLECTIVE_COUNT; collective++)
        any |= limits_any(&limits->of[collective]);
    return any;
}

void judge_unmet_sweep_limits(struct judge *judge, int check, const struct check_limits *limits)
{
    const struct request *request = &judge->result->request;
    bool left_out = request->checks_named && !choices_have(&request->plan.checks, check);
    if (!has_limits(limits) || request->command == COMMAND_BENCH || (request->command == COMMAND_RUN && left_out))
        return;
    AUTO_TEXT unmet = {0};
    for (int collective = 0; collective < COLLECTIVE_COUNT; collective++)
        if (limits_any(&limits->of[collective]) &&
            !result_has_sweep(judge->result, check_is(check, CHECK_WHOLE_NODE), collective))
            text_add_item(&unmet, ", ", "%s", collective_names[collective]);
    if (unmet.length || !result_has_sweep(judge->result, check_is(check, CHECK_WHOLE_NODE), UNKNOWN))
        finding_add(
            judge, "coverage-short", NULL, NULL,
            "the plan has limits for %s%s%s, but they were not checked, because no such collective was measured",
            check_names[check], unmet.length ? " " : "", text_string(&unmet))
            ->status = request->command == COMMAND_RUN ? STATUS_INCOMPLETE
                                                       : STATUS_WARN; /* the operator may analyze logs one at a time */
}

/* The limits directly under `expect`, which apply within a node and between nodes. */
static void judge_unmet_general_limits(struct judge *judge, bool any_sweep)
{
    const struct request *request = &judge->result->request;
    const struct limits *limits = &request->plan.expect.any;
    bool unmet = isnan(limits->min_busbw_gbs) ? limits_any(limits) && !judge->result->benchmarks.count : !any_sweep;
    if (unmet && request->command == COMMAND_RUN && !request->checks_named && !request->retest)
        finding_add(
            judge, "coverage-short", NULL, NULL,
            "the plan has limits for collectives, but they were not checked, because no collective was measured");
}

void sweeps_judge_unmeasured(struct judge *judge)
{
    bool any_sweep = result_has_any_sweep(judge->result);
    if (!isnan(judge->result->request.min_busbw_gbs) && !any_sweep)
        finding_add(judge, "coverage-short", NULL, NULL,
                    "--min-busbw was not checked, because no bus bandwidth was measured");
    judge_unmet_general_limits(judge, any_sweep);
}
