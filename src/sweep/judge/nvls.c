#include "sweep/judge/nvls.h"

#include "base/text.h"
#include "base/units.h"
#include "sweep/expected/layout.h"

/* The name of the NCCL variable that rules out NVLS, or NULL. */
static const char *forbidding_variable(const struct sweep *sweep)
{
    static const char *const names[] = {"NCCL_NVLS_ENABLE", "NCCL_ALGO"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO(strings_free) string_list alone = {0};
        if (variable_get(&sweep->settings, names[i]))
            variable_set(&alone, names[i], variable_get(&sweep->settings, names[i]));
        if (!(algorithms_allowed(&alone, ALL_REDUCE) & NVLS_ALGORITHMS))
            return names[i];
    }
    return NULL;
}

/* Writes why NVLS was off. Returns false if the operator already knows the reason, or may have chosen the algorithm. */
static bool explain(const struct request *request, const struct sweep *sweep, struct text *reason)
{
    const char *name = forbidding_variable(sweep);
    const struct nccl_paths *paths = sweep_paths_without_nvls(sweep);
    if (name) {
        const char *file = variable_get(&sweep->setting_files, name);
        bool asked = !file && (request->command != COMMAND_RUN || variable_get(&request->plan.env, name));
        text_add(reason, "%s sets %s=%s",
                 file    ? file
                 : asked ? "the run"
                         : "the node",
                 name, variable_get(&sweep->settings, name));
        return !asked;
    }
    if (paths && paths->no_multicast)
        text_add(reason, "CUDA offers no multicast on %s, which is common in a virtual machine",
                 paths->nodes.count ? paths->nodes.at[0] : "a node");
    else if (paths)
        text_add(reason, "NCCL set up no NVLS channel");
    else
        text_add(reason, "NCCL's log shows that it chose another algorithm");
    return paths;
}

void judge_nvls(struct judge *judge, const struct sweep *sweep, const char *label)
{
    if (sweep->collective != ALL_REDUCE || sweep->backend != BACKEND_NCCL || !sweep_has_plan_limits(sweep) ||
        (sweep->algorithm == UNKNOWN && !sweep->settings.count && !sweep_paths_without_nvls(sweep)))
        return;
    AUTO(list_free) machine_list machines = {0};
    sweep_machines(judge->facts, judge->catalog, sweep, &machines);
    struct layout layout = sweep_layout(judge->facts, judge->catalog, sweep, ALL_REDUCE, machines.at);
    struct estimate without = estimate_bandwidth(&layout);
    layout.settings = &(string_list){0};
    layout.algorithm_taken = 0;
    layout.lacks_nvls = false;
    struct estimate with = estimate_bandwidth(&layout);
    if (!layout.gpu || !(ALGORITHM_BIT(with.algorithm) & NVLS_ALGORITHMS) ||
        ALGORITHM_BIT(without.algorithm) & NVLS_ALGORITHMS || with.path != without.path ||
        !(without.busbw_gbs < SAME_BANDWIDTH_SHARE * with.busbw_gbs))
        return;
    AUTO_TEXT reason = {0};
    bool is_unexpected = explain(&judge->facts->request, sweep, &reason);
    finding_add(judge, "nvls-off", sweep_only_node(sweep), NULL,
                "%s ran without NVLS, because %s. With NVLS, these GPUs reach about %s", label, reason.data,
                byte_rate_label(with.busbw_gbs).text)
        ->status = is_unexpected ? STATUS_WARN : STATUS_PASS;
}
