/* Telling which platform a cluster is, from the provider, labels and resources of its nodes. */
#include "base/regex.h"
#include "launch/kubernetes/kubernetes.h"

enum fit { FIT_NONE, FIT_WEAK, FIT_STRONG };

static enum fit fit_of(const struct platform *platform, const json_t *node)
{
    enum fit best = FIT_NONE;
    EACH (rule, &platform->kubernetes.detect) {
        AUTO_SET resources = {0};
        if (rule->resource)
            node_find_resources(node, rule->resource, &resources);
        if ((!rule->provider || regex_matches(rule->provider, tree_text(node, "spec.providerID"))) &&
            (!rule->resource || resources.count) && (!rule->label || node_has_label(node, rule->label)))
            best = MAX(best, rule->weak ? FIT_WEAK : FIT_STRONG);
    }
    return best;
}

/* Lists each platform that is the best fit for some node. A node that fits none is ignored, because it may only have
 * lost its device plugin. */
static bool find_fitting(const struct kube_run *run, const string_list *names, string_list *fitting, struct error *err)
{
    size_t count = json_array_size(run->nodes);
    AUTO_FREE enum fit *fits = xcalloc(names->count * count + 1, sizeof *fits),
                       *best = xcalloc(count + 1, sizeof *best);
    for (size_t name = 0; name < names->count; name++) {
        AUTO(platform_free) struct platform platform = {0};
        if (!platform_load(&platform, names->at[name], err))
            return false;
        for (size_t node = 0; node < count; node++) {
            fits[name * count + node] = fit_of(&platform, json_array_get(run->nodes, node));
            best[node] = MAX(best[node], fits[name * count + node]);
        }
    }
    for (size_t i = 0; i < names->count * count; i++)
        if (fits[i] && fits[i] == best[i % count] && !strings_have(fitting, names->at[i / count]))
            strings_add(fitting, names->at[i / count]);
    return true;
}

bool kube_detect_platform(struct kube_run *run, struct error *err)
{
    AUTO(strings_free) string_list names = {0}, fitting = {0};
    AUTO_TEXT choices = {0};
    catalog_names("platforms", &names);
    if (!find_fitting(run, &names, &fitting, err))
        return false;
    EACH (name, fitting.count ? &fitting : &names)
        text_add_item(&choices, ", ", "%s", *name);
    if (fitting.count != 1)
        return FAIL(err, "%s; choose with --platform: %s, or a profile's file",
                    fitting.count                 ? "the nodes fit more than one platform"
                    : json_array_size(run->nodes) ? "the nodes fit no known platform"
                                                  : "the platform cannot be detected without a list of nodes",
                    choices.data);
    run->request->plan.platform = xstrdup(fitting.at[0]);
    run->request->plan.platform_detected = true;
    kube_note(run, "the platform is %s, as detected from the nodes", fitting.at[0]);
    return platform_load(&run->request->platform, fitting.at[0], err);
}
