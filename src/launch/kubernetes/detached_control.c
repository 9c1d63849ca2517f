/* A detached run on Kubernetes: its lead stays in its pod, and is reached through `kubectl exec`. */
#include "base/shell.h"
#include "launch/detached_lead_control.h"
#include "launch/kubernetes/existing_runs.h"
#include "launch/kubernetes/kubernetes.h"

static bool owns(const struct detached_handle *handle)
{
    return !handle->job && handle->kubernetes.name;
}

static void fill_handle(const struct launch *launch, struct detached_handle *handle)
{
    const struct kubernetes_plan *plan = &launch->request->plan.kubernetes;
    handle->kubernetes.kubectl = plan->kubectl;
    handle->kubernetes.context = plan->context;
    handle->kubernetes.namespace_name = plan->namespace_name;
    handle->kubernetes.name = plan->name;
    handle->kubernetes.workload = MAX(plan->workload, WORKLOAD_JOB);
    handle->kubernetes.keep = plan->keep;
}

static bool shell_words(const struct detached_handle *handle, const char *command, string_list *words,
                        struct error *err)
{
    AUTO_KUBECTL kubectl = {0};
    if (!kubectl_open(&kubectl, &handle->kubernetes, err))
        return false;
    kubectl_words(&kubectl, words);
    words_add(words, "exec", "--container=" CONTAINER, handle->host, "--", "sh", "-c", command, NULL);
    return true;
}

/* Why the lead's pod is gone for good. It has no cause if the pod still runs, or if that is not known. */
static struct pod_error why_pod_is_gone(const struct detached_handle *handle)
{
    AUTO_KUBECTL kubectl = {0};
    struct error ignored;
    AUTO_JSON *pod = kubectl_open(&kubectl, &handle->kubernetes, &ignored)
                         ? kubectl_json(&kubectl, NULL, &ignored, "get", "pod", handle->host, "--ignore-not-found",
                                        "--output=json", NULL)
                         : NULL;
    /* While the container runs, a later attempt can still fetch the records. */
    bool running = tree_at(tree_find(tree_at(pod, "status.containerStatuses"), "name", CONTAINER), "state.running") &&
                   !tree_at(pod, "metadata.deletionTimestamp");
    return running ? (struct pod_error){0} : pod_stop_reason(pod);
}

static bool get_status(const struct detached_handle *handle, struct detached_status *status, struct error *err)
{
    if (detached_lead_get_status(handle, status, err))
        return true;
    struct pod_error gone = why_pod_is_gone(handle);
    if (!gone.cause)
        return false;
    status->summary = xformat("the run's records on its lead node %s are lost: %s", handle->node, gone.message);
    status->reason = streq(gone.cause, "preempted") ? END_PREEMPTED : END_LEAD_LOST;
    return true;
}

static bool cancel(const struct detached_handle *handle, bool force, struct error *err)
{
    return detached_lead_cancel(handle, force, err) || why_pod_is_gone(handle).cause;
}

static bool remove_objects(const struct detached_handle *handle, const char *folder, struct error *err)
{
    const struct kubernetes_plan *plan = &handle->kubernetes;
    AUTO_KUBECTL kubectl = {0};
    if (!kubectl_open(&kubectl, plan, err))
        return false;
    if (plan->keep)
        return kube_set_state(&kubectl, plan->name, KUBE_KEPT, err) || kubectl_is_not_found(err);
    if (!kube_remove_run(&kubectl, plan->name, plan->workload, err))
        return false;
    kube_remove_namespace(&kubectl);
    return true;
}

const struct detach_ops kube_detach_ops = {
    .owns = owns,
    .get_status = get_status,
    .cancel = cancel,
    .remove = remove_objects,
    .shell_words = shell_words,
    .fill_handle = fill_handle,
};
