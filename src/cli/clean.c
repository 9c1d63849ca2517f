#include <stdlib.h>

#include "base/regex.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "launch/kubernetes/kube.h"

static const char about[] =
    "Usage: shakedown clean [NAME...] [FLAGS]\n\n"
    "Removes what runs have left in a namespace of Kubernetes: those whose command is gone, and those kept\n"
    "by --keep. A run that is going on, detached or rendered is listed, and goes only if it is named.";
static const char examples[] = "  shakedown clean\n"
                               "  shakedown clean shakedown-x7k2pq --namespace acceptance\n";

static bool remove_run(const struct kubectl *kubectl, const char *name, int workload, struct error *err)
{
    AUTO_FREE char *line = xformat("removed %s\n", name);
    return (kube_remove_run(kubectl, name, workload, err) || FAIL_IN(err, "%s", name)) &&
           terminal_print(line) == EXIT_PASS;
}

/* The claims of a rendered run outlive its other objects. */
static bool remove_named(const struct kubectl *kubectl, const cluster_run_list *runs, const char *name,
                         struct error *err)
{
    EACH (run, runs)
        if (streq(run->name, name))
            return remove_run(kubectl, name, run->workload, err);
    AUTO_FREE char *selector = xformat("--selector=" RUN_LABEL "=%s", name);
    AUTO_JSON *left = regex_matches("^[a-z0-9-]+\\z", name)
                          ? kubectl_list(kubectl, "pods,persistentvolumeclaims,services", selector, err)
                          : NULL;
    return json_array_size(left) ? remove_run(kubectl, name, UNKNOWN, err)
                                 : FAIL(err, "the namespace %s has no run named %s", kubectl->namespace_name, name);
}

static bool remove_leftovers(const struct kubectl *kubectl, const cluster_run_list *runs, struct error *err)
{
    static const char *const reasons[] = {[STANDING_ATTACHED] = "its command may still be running",
                                          [STANDING_DETACHED] = "it is detached, and yet to be collected",
                                          [STANDING_RENDERED] = "it was applied by hand, and holds its results"};
    AUTO_FREE char *none = xformat("the namespace %s has no run\n", kubectl->namespace_name);
    if (!runs->count)
        terminal_print(none);
    EACH (run, runs) {
        if (run->standing == STANDING_KEPT || run->standing == STANDING_ABANDONED) {
            if (!remove_run(kubectl, run->name, run->workload, err))
                return false;
            continue;
        }
        AUTO_FREE char *line = xformat("left %s: %s\n", run->name, reasons[run->standing]);
        terminal_print(line);
    }
    return true;
}

int command_clean(int argc, char **argv)
{
    struct error err = {.message = "cannot write to stdout"};
    AUTO_ARGUMENTS arguments = {0};
    AUTO_KUBECTL kubectl = {0};
    AUTO(cluster_runs_free) cluster_run_list runs = {0};
    const struct kubernetes_plan *plan = &arguments.request.plan.kubernetes;
    int code = terminal_read_call(&arguments, FOR_CLEAN, argc, argv, about, examples);
    if (code >= 0)
        return code;
    if (!kubernetes_plan_check(plan, &err) || !kubectl_open(&kubectl, plan, &err) ||
        !kube_list_runs(&kubectl, &runs, &err) ||
        (!arguments.operands.count && !remove_leftovers(&kubectl, &runs, &err)))
        return terminal_refuse(err.message);
    EACH (name, &arguments.operands)
        if (!remove_named(&kubectl, &runs, *name, &err))
            return terminal_refuse(err.message);
    AUTO_FREE char *line = xformat("removed the namespace %s, which shakedown had made\n", kubectl.namespace_name);
    return kube_remove_namespace(&kubectl) ? terminal_print(line) : EXIT_PASS;
}
