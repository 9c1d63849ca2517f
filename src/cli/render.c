#include <stdlib.h>

#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/saved.h"
#include "cli/terminal.h"
#include "launch/kubernetes/kube.h"
#include "launch/slurm/slurm.h"

static const char about[] =
    "Usage: shakedown render [FLAGS]\n\n"
    "For Kubernetes, prints the objects of a run that goes by itself once they are applied. Its verdict is in the\n"
    "first pod's log. For Slurm, prints the batch script that `run --detach` would submit. The script runs this\n"
    "very file, so the job's first node must see it at the same path, and the folder of the results too.";
static const char examples[] =
    "  shakedown render --on kubernetes --nodes 2 --image training:v3 | kubectl apply -f -\n"
    "  shakedown render --offline --platform eks-efa --workload mpijob --nodes 16 --image training:v3\n"
    "  shakedown render --nodes 64 --partition gpu --suite standard\n"
    "  shakedown render --hosts 'gpu[01-08]' --plan order.yaml | sbatch\n";

static char *render_script(struct arguments *arguments, struct error *err)
{
    struct plan *plan = &arguments->request.plan;
    AUTO_FREE char *program = own_program();
    AUTO(strings_free) string_list exports = {0};
    bool settled = (!plan->on || streq(plan->on, slurm_launcher.name) ||
                    FAIL(err, "render is for --on kubernetes and --on slurm; --on %s submits nothing", plan->on)) &&
                   slurm_choose_nodes(plan, err) &&
                   (plan->nodes || FAIL(err, "none of the nodes is available. %s", plan->slurm.unavailable.at[0]));
    return settled ? slurm_script(&arguments->request, program, arguments->out, false, &exports, err) : NULL;
}

static char *render_objects(struct arguments *arguments, struct error *err)
{
    struct request *request = &arguments->request;
    const char *needs_command = request->plan.libs          ? "--libs"
                                : request->plan.slurm.drain ? "--drain"
                                : arguments->out            ? "--out"
                                                            : NULL;
    AUTO(kube_free) struct kube kube = {.request = request, .rendered = true, .offline = arguments->offline};
    if (needs_command) {
        error_set(err, NULL, "%s needs this command to stay with the run, so use `shakedown run` for it",
                  needs_command);
        return NULL;
    }
    char *yaml = follow_read_topology(request, err) && kube_survey(&kube, err) ? kube_render(&kube, err) : NULL;
    EACH (note, &kube.notes)
        terminal_note(*note);
    return yaml;
}

/* With an image and no more, it is for whichever of the two is here, and for Kubernetes if neither is. */
static bool is_for_kubernetes(const struct arguments *arguments)
{
    const struct plan *plan = &arguments->request.plan;
    if (plan->on)
        return streq(plan->on, kubernetes_launcher.name);
    return arguments->offline || kubernetes_is_meant(&plan->kubernetes) ||
           (plan->image && !slurm_is_meant(&plan->slurm) && !slurm_knows(&(string_list){0}));
}

int command_render(int argc, char **argv)
{
    struct error err;
    AUTO_ARGUMENTS arguments = {0};
    int code = terminal_read_call(&arguments, FOR_RENDER, argc, argv, about, examples);
    if (code >= 0)
        return code;
    if (arguments.operands.count) {
        error_set(&err, NULL, "render takes only flags, not '%s'; a plan goes after --plan", arguments.operands.at[0]);
        return terminal_refuse(err.message);
    }
    if (!saved_take_baseline(&arguments.request.plan, &err))
        return terminal_refuse(err.message);
    AUTO_FREE char *text = (is_for_kubernetes(&arguments) ? render_objects : render_script)(&arguments, &err);
    return text ? terminal_print(text) : terminal_refuse(err.message);
}
