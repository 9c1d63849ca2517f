#include "launch/launcher.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/shell.h"
#include "launch/kubernetes/kubectl.h"
#include "launch/mpi/rendezvous.h"
#include "launch/slurm/slurm.h"

bool launcher_named_hosts(const struct plan *plan, string_list *hosts, struct error *err)
{
    if (plan->hosts && !hostlist_expand(plan->hosts, hosts, err))
        return FAIL_IN(err, "--hosts");
    return !plan->hostfile || hostfile_read(plan->hostfile, hosts, err);
}

bool launcher_take_first(const struct plan *plan, string_list *hosts, const char *source, struct error *err)
{
    int64_t count = plan_node_count(plan);
    if (count > (int64_t)hosts->count)
        return FAIL(err, "--nodes %" PRId64 " is more than the %zu %s", count, hosts->count, source);
    while (count > 0 && (int64_t)hosts->count > count)
        free(hosts->at[--hosts->count]);
    return true;
}

bool slurm_is_meant(const struct slurm_plan *slurm)
{
    return slurm->partition || slurm->account || slurm->reservation || slurm->time || slurm->mounts || slurm->options ||
           slurm->srun_options;
}

static const struct launcher *choose(const struct launcher *launcher, char **why, const char *reason)
{
    *why = xstrdup(reason);
    return launcher;
}

static const struct launcher *refuse(struct error *err, const char *message)
{
    error_set(err, NULL, "%s", message);
    return NULL;
}

static const struct launcher *detect_for_hosts(struct request *request, char **why, struct error *err)
{
    if (!launcher_named_hosts(&request->plan, &request->nodes, err))
        return NULL;
    if (!request->plan.ssh_command && slurm_knows(&request->nodes))
        return refuse(err, "the hosts can be reached by SSH or through Slurm; choose with --on ssh or --on slurm");
    return choose(&ssh_launcher, why, "hosts were named");
}

/* NULL if kubectl has no context. */
static const struct launcher *detect_kubernetes(const struct plan *plan, char **why)
{
    AUTO_KUBECTL kubectl = {0};
    struct error ignored;
    if (!kubectl_open(&kubectl, &plan->kubernetes, &ignored))
        return NULL;
    *why = kubectl.context ? xformat("%s has the context %s", kubectl.words.at[0], kubectl.context)
                           : xstrdup("this is a pod, and nodes were asked for");
    return &kubernetes_launcher;
}

static const struct launcher *detect(struct request *request, char **why, struct error *err)
{
    const struct plan *plan = &request->plan;
    bool run = request->command == COMMAND_RUN, named = plan->hosts || plan->hostfile;
    /* Kubernetes takes a number of GPUs too, and always needs an image. */
    bool wants_slurm = slurm_is_meant(&plan->slurm) || (plan->slurm.gpus > 0 && !plan->image),
         wants_nodes = plan->nodes || wants_slurm;
    struct world world;
    if (world_find(&world) && world.size > 1 && !(run && world.under_srun)) {
        *why = xformat("%s started %" PRId64 " ranks", world.starter, world.size);
        return &mpi_launcher;
    }
    if (kubernetes_is_meant(&plan->kubernetes))
        return choose(&kubernetes_launcher, why, "options for Kubernetes were given");
    if (named && !wants_slurm)
        return detect_for_hosts(request, why, err);
    if (getenv("SLURM_JOB_ID") && (run || wants_nodes)) {
        *why = xformat("this is inside job %s", getenv("SLURM_JOB_ID"));
        return &slurm_launcher;
    }
    if (wants_slurm)
        return choose(&slurm_launcher, why, "options for Slurm were given");
    if ((run || wants_nodes) && slurm_knows(&(string_list){0}))
        return wants_nodes ? choose(&slurm_launcher, why, "a Slurm controller answers here")
                           : refuse(err, "a Slurm controller answers here; test its nodes with --nodes N or --nodes "
                                         "all, or this machine with --on local");
    bool pod = getenv("KUBERNETES_SERVICE_HOST");
    bool several = plan->nodes && plan_node_count(plan) != 1;
    const struct launcher *found = several || (plan->nodes && plan->image) ? detect_kubernetes(plan, why) : NULL;
    if (found)
        return found;
    if (plan_node_count(plan) > 1 || (several && pod))
        return refuse(err, "--nodes needs Slurm or Kubernetes, and here no controller answers and no kubectl has a "
                           "context; name the nodes for SSH with --hosts");
    return choose(&local_launcher, why,
                  pod ? "this is a Kubernetes pod, and no other machine was named" : "no other machine was named");
}

const struct launcher *launcher_choose(struct request *request, char **why, struct error *err)
{
    static const struct launcher *const launchers[] = {&local_launcher, &ssh_launcher, &mpi_launcher, &slurm_launcher,
                                                       &kubernetes_launcher};
    struct world world;
    if (!request->plan.on)
        return detect(request, why, err);
    if (streq(request->plan.on, pod_launcher.name) && pod_launcher.find_world(&world))
        return choose(&pod_launcher, why, "this is the leading pod of a rendered run");
    AUTO_TEXT names = {0};
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        if (streq(request->plan.on, launchers[i]->name))
            return choose(launchers[i], why, "it was asked for");
        text_add_item(&names, ", ", "%s", launchers[i]->name);
    }
    error_set(err, NULL, "--on: '%s' is not a launcher; there are: %s", request->plan.on, names.data);
    return NULL;
}
