#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/regex.h"
#include "launch/kubernetes/kube.h"

static const char quota_fix[] = "Raise the namespace's ResourceQuota or LimitRange, free some of it, or test fewer "
                                "nodes. Where it demands requests "
                                "or limits, set them with --pod-patch.";
static const char security_fix[] =
    "Run in a namespace that allows what the platform needs: `kubectl label namespace NAME "
    "pod-security.kubernetes.io/enforce=privileged`. `--platform tcp` needs no privilege, and tests no RDMA.";
static const char scc_fix[] =
    "Give a service account the right with `oc adm policy add-scc-to-user privileged -z NAME`, and name it with "
    "--service-account. `--platform openshift-tcp` needs no privilege, and tests no RDMA.";
static const char rbac_fix[] =
    "Have the cluster's administrator grant it. The role `edit` in the namespace is enough for --workload job; "
    "`kubectl auth can-i --list` shows what you have.";
static const char account_fix[] = "Create that service account in the namespace, or leave --service-account out.";
static const char pull_fix[] =
    "Check the name after --image or --init-image, and give the registry's login with --pull-secrets.";
static const char schedule_fix[] =
    "Free the nodes, tolerate their taints with --tolerations, or ask for fewer. Where an autoscaler adds nodes, give "
    "it time with --wait-for-nodes.";
static const char container_fix[] =
    "Run it again with --keep, and see `kubectl describe pod` and `kubectl logs`. The image needs sh and coreutils.";
static const char host_path_fix[] =
    "Create what the volume names. A missing folder of the node's means that the platform's plugin is not installed "
    "there, or that --platform is wrong.";
static const char evicted_fix[] =
    "`kubectl get events` shows who took the pod. Run it again with a higher priorityClassName, or larger requests, by "
    "--pod-patch.";
static const char memory_fix[] = "Raise the container's limit on memory with --pod-patch.";
static const char killed_fix[] =
    "`kubectl get events` shows an eviction, and the node's `dmesg` the out-of-memory killer.";
static const char line_fix[] = "Run it again. `--detach` lets a run go on without the connection.";

static struct trouble __attribute__((format(printf, 4, 5)))
trouble_of(const char *cause, const char *fix, bool may_pass, const char *format, ...)
{
    struct trouble trouble = {.cause = cause, .fix = fix, .may_pass = may_pass};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trouble.words, sizeof trouble.words, format, arguments);
    va_end(arguments);
    return trouble;
}

static const char *text_or_none(const json_t *object, const char *path)
{
    const char *text = tree_text(object, path);
    return text ? text : "";
}

static const json_t *condition_of(const json_t *pod, const char *type)
{
    return tree_find(tree_at(pod, "status.conditions"), "type", type);
}

bool pod_is_ready(const json_t *pod)
{
    return streq(json_get_text(condition_of(pod, "Ready"), "status"), "True") &&
           !tree_at(pod, "metadata.deletionTimestamp") && tree_text(pod, "spec.nodeName");
}

const char *pod_stage(const json_t *pod)
{
    if (!tree_text(pod, "spec.nodeName"))
        return json_array_size(tree_at(pod, "spec.schedulingGates")) ? "queued" : "waiting for a node";
    if (streq(json_get_text(condition_of(pod, "Initialized"), "status"), "False"))
        return "initializing";
    return streq(tree_text(pod, "status.phase"), "Running") ? "running, and not Ready" : "pulling or starting";
}

struct trouble refusal_trouble(const char *said)
{
    static const char *const of_quota[] = {"quota", "usage per Container", "usage per Pod", NULL};
    /* A new namespace gets its service account, and a new quota its figures, a moment later. */
    if (strstr(said, "status unknown for quota"))
        return trouble_of("pod-forbidden", quota_fix, true, "%s", said);
    if (regex_matches("serviceaccount \\S+ not found", said))
        return trouble_of("pod-forbidden", account_fix, strstr(said, "\"default\""), "%s", said);
    const char *fix = strstr(said, "PodSecurity")                   ? security_fix
                      : strstr(said, "security context constraint") ? scc_fix
                      : regex_matches("cannot \\w+ resource", said) ? rbac_fix
                      : contains_any(said, of_quota)                ? quota_fix
                                                                    : NULL;
    bool refused = fix || strstr(said, "forbidden") || strstr(said, "denied");
    return trouble_of(refused ? "pod-forbidden" : "launch-failed", refused ? fix : container_fix, !refused, "%s", said);
}

struct trouble creation_trouble(const char *name, const json_t *events)
{
    struct trouble worst = {0};
    json_t *event;
    EACH_JSON (event, events) {
        const char *about = text_or_none(event, "involvedObject.name"), *said = text_or_none(event, "message");
        if (starts_with(about, name) && strchr("-", about[strlen(name)]) &&
            !streq(tree_text(event, "involvedObject.kind"), "Pod") && (!worst.cause || worst.may_pass) &&
            (strstr(text_or_none(event, "reason"), "Creat") || regex_matches("forbidden|denied|is invalid", said)))
            worst = refusal_trouble(said);
    }
    return worst;
}

static const char *warning_of(const json_t *events, const char *field, const char *value, const char *reasons)
{
    const char *said = NULL;
    json_t *event;
    EACH_JSON (event, events)
        if (streq(tree_text(event, field), value) && regex_matches(reasons, json_get_text(event, "reason")))
            said = json_get_text(event, "message");
    return said;
}

static struct trouble placement_trouble(const json_t *pod, const json_t *events)
{
    const json_t *scheduled = condition_of(pod, "PodScheduled");
    const char *said = text_or_none(scheduled, "message");
    json_t *volume;
    EACH_JSON (volume, tree_at(pod, "spec.volumes")) {
        const char *claim = tree_text(volume, "persistentVolumeClaim.claimName"),
                   *warning = warning_of(events, "involvedObject.name", claim, "^(ProvisioningFailed|FailedBinding)$");
        if (warning)
            return trouble_of("volume-unbound", NULL, !strstr(warning, "not found"), "the claim %s: %s", claim,
                              warning);
    }
    if (!streq(json_get_text(scheduled, "reason"), "Unschedulable") || tree_text(pod, "status.nominatedNodeName"))
        return (struct trouble){0};
    /* The rest is about what the scheduler tried in order to make room. */
    const char *rest = strstr(said, " no new claims to deallocate");
    rest = rest ? rest : strstr(said, " preemption:");
    int length = (int)(rest ? (size_t)(rest - said) : strlen(said));
    return regex_matches("(?i)volume", said)
               ? trouble_of("volume-unbound", NULL, true, "%.*s", length, said)
               : trouble_of("pod-unschedulable", schedule_fix, false, "%.*s", length, said);
}

/* Between two attempts, a kubelet before 1.32 says why the last one failed only in an event. */
static struct trouble pull_trouble(const json_t *pod, const json_t *status, const json_t *events)
{
    static const char passing[] = "(?i)QPS|timeout|deadline exceeded|too ?many ?requests|\\bEOF\\b|connection reset|"
                                  "Service Unavailable|Bad Gateway";
    const char *reason = text_or_none(status, "state.waiting.reason"),
               *said = text_or_none(status, "state.waiting.message");
    json_t *event;
    EACH_JSON (event, events)
        if (streq(reason, "ImagePullBackOff") &&
            streq(tree_text(event, "involvedObject.uid"), tree_text(pod, "metadata.uid")) &&
            starts_with(text_or_none(event, "message"), "Failed to pull image") &&
            strstr(text_or_none(event, "message"), text_or_none(status, "image")))
            said = text_or_none(event, "message");
    return trouble_of("image-pull-failed", pull_fix, regex_matches(passing, said), "%s: %s: %s",
                      text_or_none(status, "image"), reason, said);
}

static struct trouble container_trouble(const json_t *status, bool is_init)
{
    const json_t *waiting = tree_at(status, "state.waiting"), *ended = tree_at(status, "state.terminated");
    const char *name = text_or_none(status, "name"), *reason = text_or_none(waiting, "reason"),
               *said = text_or_none(waiting, "message");
    if (streq(reason, "CrashLoopBackOff"))
        ended = tree_at(status, "lastState.terminated");
    if (ended && !(is_init && !*reason && json_get_int(ended, "exitCode") == 0))
        return trouble_of("launch-failed", container_fix, false, "the container %s ended with status %d, %s: %s", name,
                          (int)json_get_int(ended, "exitCode"), text_or_none(ended, "reason"),
                          text_or_none(ended, "message"));
    if (strstr(reason, "Error") || strstr(reason, "BackOff"))
        return trouble_of("launch-failed", container_fix, strstr(said, "timed out"), "the container %s: %s: %s", name,
                          reason, said);
    return (struct trouble){0};
}

static struct trouble disruption_of(const json_t *pod)
{
    const json_t *target = condition_of(pod, "DisruptionTarget");
    /* These two clear up after a node that has stopped answering. */
    if (regex_matches("^DeletionBy(TaintManager|PodGC)$", json_get_text(target, "reason")))
        return (struct trouble){0};
    if (streq(json_get_text(target, "status"), "True"))
        return trouble_of("preempted", evicted_fix, false, "its pod was evicted: %s", text_or_none(target, "message"));
    if (streq(tree_text(pod, "status.reason"), "Evicted"))
        return trouble_of("preempted", evicted_fix, false, "its pod was evicted: %s",
                          text_or_none(pod, "status.message"));
    if (json_is_null(pod) || tree_at(pod, "metadata.deletionTimestamp"))
        return trouble_of("preempted", evicted_fix, false, "its pod was deleted");
    return (struct trouble){0};
}

struct trouble pod_trouble(const json_t *pod, const json_t *events)
{
    static const char *const lists[] = {"status.initContainerStatuses", "status.containerStatuses"};
    struct trouble trouble = disruption_of(pod);
    if (trouble.cause || pod_is_ready(pod))
        return trouble;
    if (!tree_text(pod, "spec.nodeName"))
        return placement_trouble(pod, events);
    bool begun = false;
    json_t *status;
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        EACH_JSON (status, tree_at(pod, lists[list])) {
            trouble = strstr(text_or_none(status, "state.waiting.reason"), "Image")
                          ? pull_trouble(pod, status, events)
                          : container_trouble(status, list == 0);
            begun |= !tree_at(status, "state.waiting");
            if (trouble.cause)
                return trouble;
        }
    }
    if (streq(tree_text(pod, "status.phase"), "Failed") || tree_at(pod, "metadata.deletionTimestamp"))
        return trouble_of("launch-failed", container_fix, false, "its node did not run it: %s %s",
                          text_or_none(pod, "status.reason"), text_or_none(pod, "status.message"));
    /* A warning stays when what it was about has passed. A pull may then take long, and the kubelet leaves the pod's
     * status as it is until that has ended. */
    const char *uid = tree_text(pod, "metadata.uid");
    if (begun || streq(json_get_text(condition_of(pod, "PodReadyToStartContainers"), "status"), "True") ||
        warning_of(events, "involvedObject.uid", uid, "^Pulling$"))
        return trouble;
    const char *volume = warning_of(events, "involvedObject.uid", uid, "^Failed(Mount|AttachVolume|MapVolume)$"),
               *sandbox =
                   warning_of(events, "involvedObject.uid", uid, "^Failed(CreatePodSandBox|PrepareDynamicResources)$");
    if (volume && !strstr(volume, "failed to sync"))
        return trouble_of("volume-unbound", strstr(volume, "hostPath") ? host_path_fix : NULL,
                          !strstr(volume, "hostPath"), "%s", volume);
    return sandbox ? trouble_of("launch-failed", container_fix, true, "%s", sandbox) : trouble;
}

struct trouble exec_denial(const char *namespace_name)
{
    return trouble_of("pod-forbidden", rbac_fix, false, "you cannot create resource \"pods/exec\" in the namespace %s",
                      namespace_name);
}

struct trouble exec_excuse(const char *last_words)
{
    return strstr(last_words, "command terminated with exit code")
               ? trouble_of("connection-lost", killed_fix, false,
                            "its agent ended, and its kubelet was up to say so: %s", last_words)
               : (struct trouble){0};
}

struct trouble pod_excuse(const json_t *pod)
{
    const json_t *status = tree_find(tree_at(pod, "status.containerStatuses"), "name", CONTAINER),
                 *ended = tree_at(status, "state.terminated");
    struct trouble trouble = disruption_of(pod);
    ended = ended ? ended : tree_at(status, "lastState.terminated");
    const char *reason = text_or_none(ended, "reason");
    /* A kubelet that finds a container gone after a reboot does not know why. */
    if (trouble.cause || !ended || strstr(reason, "Unknown"))
        return trouble;
    if (streq(reason, "OOMKilled"))
        return trouble_of("out-of-memory", memory_fix, false, "its container was killed for want of memory");
    return trouble_of("connection-lost", line_fix, false, "its container ended with status %d, and the node is up",
                      (int)json_get_int(ended, "exitCode"));
}
