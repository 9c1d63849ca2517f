/* Waiting until each pod is Ready or can't be. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "launch/kubernetes/kube.h"
#include "launch/launch.h"

/* The scheduler may take a moment to see that an earlier run's pods are gone. */
static const double SCHEDULING_GRACE_S = 2, FIRST_POLL_S = 0.2, LAST_POLL_S = 5;

struct failure {
    struct trouble trouble;
    size_t pods;
    string_list nodes; /* borrowed */
};

struct watch {
    struct launch *launch;
    struct kube *kube;
    json_t *pods, *events;
    json_t *since; /* when each trouble was first seen, by the pod's name and the cause */
    double admitted_s, answered_s;
    bool may_free_nodes; /* another run may turn out to be abandoned, or other pods are being deleted */
    struct text others;
    LIST(struct failure) failures;
};

bool kube_sweep(struct launch *launch, const struct kube *kube, struct text *others)
{
    AUTO(cluster_runs_free) cluster_run_list runs = {0};
    struct error err;
    bool attached = false;
    text_truncate(others, 0);
    kube_list_runs(&kube->kubectl, &runs, &err);
    EACH (run, &runs) {
        attached |= run->standing == STANDING_ATTACHED;
        if (run->standing != STANDING_ABANDONED) {
            text_add_item(others, ", ", "%s (%s)", run->name, standing_names[run->standing]);
            continue;
        }
        launch_note(launch, "removing %s, which a command that is gone left behind", run->name);
        if (!kube_remove_run(&kube->kubectl, run->name, run->workload, &err))
            launch_note(launch, "%s", err.message);
    }
    return attached;
}

static void add_failure(struct watch *watch, const struct trouble *trouble, const char *node, size_t pods)
{
    struct failure *found = NULL;
    EACH (failure, &watch->failures)
        if (streq(failure->trouble.cause, trouble->cause) && failure->trouble.fix == trouble->fix)
            found = failure;
    if (!found)
        *(found = PUSH(&watch->failures)) = (struct failure){.trouble = *trouble};
    found->pods += pods;
    if (node)
        *PUSH(&found->nodes) = (char *)node;
}

static void forget_failures(struct watch *watch)
{
    EACH (failure, &watch->failures)
        list_free(&failure->nodes);
    list_free(&watch->failures);
}

/* Whether it has lasted long enough to be believed. */
static bool has_lasted(struct watch *watch, const char *about, const struct trouble *trouble)
{
    const struct plan *plan = &watch->kube->request->plan;
    if (!trouble->cause)
        return false;
    AUTO_FREE char *key = xformat("%s %s", about, trouble->cause);
    if (!json_object_get(watch->since, key))
        json_object_set_new(watch->since, key, json_real(clock_now_s()));
    double grace_s = trouble->may_pass ? 2 * plan->node_timeout_s : 0;
    if (streq(trouble->cause, "pod-unschedulable"))
        grace_s = fmax(watch->may_free_nodes ? ABANDONED_AFTER_S + HEARTBEAT_S : SCHEDULING_GRACE_S,
                       plan->kubernetes.wait_for_nodes_s);
    return clock_now_s() - json_real_value(json_object_get(watch->since, key)) >= grace_s;
}

/* A queue holds a workload back by suspending it. False if it is gone. */
static bool look_at_workload(const struct watch *watch, bool *suspended)
{
    struct error ignored;
    AUTO_JSON *workload =
        kubectl_json(&watch->kube->kubectl, NULL, &ignored, "get", workload_kinds[watch->kube->workload].resource,
                     watch->kube->name, "--ignore-not-found", "--output=json", NULL);
    *suspended =
        json_is_true(tree_at(workload, "spec.suspend")) || json_is_true(tree_at(workload, "spec.runPolicy.suspend"));
    return !json_is_null(workload);
}

/* The stage of the pods that are yet to be made; NULL if they won't be. */
static const char *account_for_absent(struct watch *watch, size_t absent, bool late)
{
    const struct kube *kube = watch->kube;
    struct trouble trouble = creation_trouble(kube->name, watch->events);
    bool suspended;
    if (!look_at_workload(watch, &suspended))
        launch_stop(watch->launch, END_INTERRUPTED, "the %s %s was deleted", workload_names[kube->workload],
                    kube->name);
    if (suspended)
        return "queued";
    if (!trouble.cause && (late || absent == (size_t)kube->pods)) {
        trouble = (struct trouble){.cause = "launch-failed", .may_pass = true};
        trouble.fix = "See that the workload's controller is running, and look at `kubectl get events`.";
        snprintf(trouble.words, sizeof trouble.words, "%s made no pod for %s",
                 workload_kinds[kube->workload].maker ? workload_kinds[kube->workload].maker : "Kubernetes",
                 kube->name);
    }
    if (!has_lasted(watch, kube->name, &trouble) && !late)
        return "yet to be made";
    add_failure(watch, &trouble, NULL, absent);
    return NULL;
}

static const char *account_for(struct watch *watch, const json_t *pod, bool late)
{
    struct trouble trouble = pod_trouble(pod, watch->events);
    if (!trouble.cause && pod_is_ready(pod))
        return "Ready";
    if (!has_lasted(watch, tree_text(pod, "metadata.name"), &trouble) && !late)
        return pod_stage(pod);
    if (!trouble.cause) {
        trouble.cause = "launch-failed";
        trouble.fix = "See `kubectl describe pod` in a run with --keep, or allow more time with --start-timeout.";
        snprintf(trouble.words, sizeof trouble.words, "it was still %s after %g s", pod_stage(pod),
                 clock_now_s() - watch->admitted_s);
    }
    add_failure(watch, &trouble, tree_text(pod, "spec.nodeName"), 1);
    return NULL;
}

/* True while a pod may yet get Ready. */
static bool take_stock(struct watch *watch)
{
    const struct kube *kube = watch->kube;
    bool late = clock_now_s() - watch->admitted_s > kubernetes_start_timeout_s(&kube->request->plan.kubernetes);
    AUTO_JSON *stages = json_pack("{si}", "Ready", 0);
    AUTO_TEXT words = {0};
    const char *stage;
    json_t *pod, *count;
    forget_failures(watch);
    EACH_JSON (pod, watch->pods)
        if ((stage = account_for(watch, pod, late)))
            json_count_up(stages, stage, 1);
    int64_t absent = kube->pods - (int64_t)json_array_size(watch->pods);
    if (absent > 0 && (stage = account_for_absent(watch, (size_t)absent, late)))
        json_count_up(stages, stage, absent);
    if (json_object_get(stages, "queued")) {
        watch->admitted_s = clock_now_s();
        json_object_clear(watch->since);
    }
    json_object_foreach (stages, stage, count)
        text_add_item(&words, ", ", "%d %s", (int)json_integer_value(count), stage);
    if (json_object_size(stages) > 1)
        launch_waiting(watch->launch, "waiting for %" PRId64 " pod%s: %s", kube->pods, plural(kube->pods), words.data);
    return json_object_size(stages) > 1;
}

static json_t *list_warnings(const struct kube *kube)
{
    struct error ignored; /* the pods themselves tell most of it */
    return kubectl_list(&kube->kubectl, "events", "--field-selector=type=Warning", &ignored);
}

static json_t *list_pods(const struct kube *kube, struct error *err)
{
    AUTO_FREE char *selector = xformat("--selector=" RUN_LABEL "=%s," ROLE_LABEL "=node", kube->name);
    return kubectl_list(&kube->kubectl, "pods", selector, err);
}

void kube_note_old_objects(struct kube *kube)
{
    struct error ignored;
    bool named = kube->request->plan.kubernetes.name;
    AUTO_JSON *events = named ? list_warnings(kube) : NULL, *pods = named ? list_pods(kube, &ignored) : NULL;
    json_t *object;
    kube->old_objects = json_object();
    EACH_JSON (object, events)
        json_object_set_new(kube->old_objects, tree_text(object, "metadata.uid"), json_true());
    EACH_JSON (object, pods)
        json_object_set_new(kube->old_objects, tree_text(object, "metadata.uid"), json_true());
}

/* It takes the list's reference. */
static json_t *without_old_objects(const struct kube *kube, json_t *list)
{
    AUTO_JSON *all = list;
    json_t *kept = json_array(), *object;
    EACH_JSON (object, all)
        if (!json_object_get(kube->old_objects, tree_text(object, "metadata.uid")))
            json_array_append(kept, object);
    return kept;
}

/* A pod holds its node and its devices until the kubelet has stopped it, which can take a minute. */
static bool pods_are_being_deleted(const struct kube *kube)
{
    AUTO_TEXT times = {0};
    struct error ignored;
    kubectl_run(&kube->kubectl, NULL, &times, &ignored, "get", "pods",
                "--output=jsonpath={.items[*].metadata.deletionTimestamp}", NULL);
    return times.length > 1;
}

static json_t *list_events(const struct kube *kube)
{
    struct error ignored;
    json_t *events = without_old_objects(kube, list_warnings(kube)), *event;
    bool held_up = false;
    EACH_JSON (event, events) {
        held_up |= streq(tree_text(event, "involvedObject.kind"), "Pod") &&
                   !streq(json_get_text(event, "reason"), "FailedScheduling");
    }
    AUTO_JSON *pulls =
        held_up ? kubectl_list(&kube->kubectl, "events", "--field-selector=reason=Pulling", &ignored) : NULL;
    json_array_extend(events, pulls);
    return events;
}

static bool look(struct watch *watch, struct error *err)
{
    json_t *pods = list_pods(watch->kube, err), *pod;
    if (!pods)
        return false;
    pods = without_old_objects(watch->kube, pods);
    forget_failures(watch);
    json_decref(watch->pods);
    json_decref(watch->events);
    watch->pods = pods;
    int64_t ready = 0;
    bool unplaced = false;
    EACH_JSON (pod, pods) {
        ready += pod_is_ready(pod);
        unplaced |= !tree_text(pod, "spec.nodeName");
    }
    watch->events = ready < watch->kube->pods ? list_events(watch->kube) : NULL;
    if (unplaced && watch->may_free_nodes) {
        watch->may_free_nodes =
            kube_sweep(watch->launch, watch->kube, &watch->others) || pods_are_being_deleted(watch->kube);
        if (!watch->may_free_nodes)
            json_object_clear(watch->since);
    }
    return true;
}

void kube_pause(struct launch *launch, double seconds)
{
    for (double until_s = clock_now_s() + seconds; clock_now_s() < until_s && !launch->stopping;)
        launch_turn(launch);
}

static void watch_pods(struct watch *watch)
{
    struct launch *launch = watch->launch;
    struct error err;
    for (double poll_s = FIRST_POLL_S; kube_pause(launch, poll_s), !launch->stopping;
         poll_s = fmin(1.1 * poll_s, LAST_POLL_S)) {
        if (look(watch, &err)) {
            watch->answered_s = clock_now_s();
            if (!take_stock(watch))
                return;
        } else if (err.cause || clock_now_s() - watch->answered_s > 2 * launch->terms.silence_s) {
            struct trouble trouble = refusal_trouble(err.message);
            add_failure(watch, &trouble, NULL, (size_t)watch->kube->pods);
            return;
        }
    }
}

static void record(struct launch *launch, const struct trouble *trouble, const char *node, const char *detail)
{
    json_t *incident = fact_incident(check_with(CHECK_RUNS_FIRST), trouble->cause, node, detail);
    if (trouble->fix)
        json_object_set_new(incident, "fix", json_string(trouble->fix));
    launch_record(launch, incident);
}

static void report_failure(const struct watch *watch, struct failure *failure, const string_list *unused)
{
    const struct kube *kube = watch->kube;
    bool unplaced = streq(failure->trouble.cause, "pod-unschedulable");
    if (unplaced && failure->pods == unused->count)
        EACH (node, unused)
            *PUSH(&failure->nodes) = *node;
    AUTO_FREE char *nodes = hostlist_compress(&failure->nodes);
    AUTO_TEXT detail = {0};
    /* What befalls every pod says nothing of a node. */
    const char *node = failure->pods == 1 && failure->nodes.count == 1 && kube->pods > 1 ? failure->nodes.at[0] : NULL;
    if (node)
        text_add(&detail, "its pod did not start: %s", failure->trouble.words);
    else
        text_add(&detail, "%zu of %" PRId64 " pod%s did not start%s%.200s: %s", failure->pods, kube->pods,
                 plural(kube->pods), *nodes ? ", for " : "", nodes, failure->trouble.words);
    if (unplaced && watch->others.length)
        text_add(&detail, " Other runs in this namespace may hold nodes, until `shakedown clean NAME`: %.300s",
                 watch->others.data);
    record(watch->launch, &failure->trouble, node, detail.data);
}

static void seat_pods(struct watch *watch)
{
    struct launch *launch = watch->launch;
    string_list *nodes = &launch->request->nodes;
    AUTO_JSON *by_node = json_object();
    AUTO(list_free) string_list unused = {0};
    json_t *pod;
    EACH_JSON (pod, watch->pods) {
        const char *node = tree_text(pod, "spec.nodeName");
        if (node && !json_object_get(by_node, node) && !watch->kube->exact)
            strings_add(nodes, node);
        if (node && !pod_is_ready(json_object_get(by_node, node)))
            json_object_set(by_node, node, pod);
    }
    strings_sort(nodes);
    for (size_t i = 0; watch->kube->exact && i < watch->kube->allowed.count; i++)
        strings_add(nodes, watch->kube->allowed.at[i]);
    EACH (node, nodes) {
        pod = json_object_get(by_node, *node);
        if (!pod)
            *PUSH(&unused) = *node;
        else if (pod_is_ready(pod) && !launch->stopping)
            launch_add_seat(launch, *node, *node)->host = xstrdup(tree_text(pod, "metadata.name"));
    }
    launch_announce_nodes(launch);
    EACH (failure, &watch->failures)
        report_failure(watch, failure, &unused);
    if ((int64_t)launch->seats.count < watch->kube->pods && !watch->failures.count && !launch->stopping)
        launch_incident(launch, "launch-failed", NULL,
                        "some of the pods share a node, or are on other nodes than asked");
}

void kube_await(struct launch *launch, struct kube *kube)
{
    struct watch watch = {.launch = launch,
                          .kube = kube,
                          .since = json_object(),
                          .admitted_s = clock_now_s(),
                          .answered_s = clock_now_s(),
                          .may_free_nodes = true};
    watch_pods(&watch);
    seat_pods(&watch);
    json_t *event;
    EACH_JSON (event, watch.events) {
        const char *about = tree_text(event, "involvedObject.name"), *said = json_get_text(event, "message");
        AUTO_FREE char *line = about && said && strstr(about, kube->name) ? xformat("%s: %s", about, said) : NULL;
        if (line)
            launch->events->on_log(launch->owner, NULL, line);
    }
    forget_failures(&watch);
    text_free(&watch.others);
    json_decref(watch.pods);
    json_decref(watch.events);
    json_decref(watch.since);
}

void kube_give_up(struct launch *launch, const struct kube *kube, const struct trouble *trouble)
{
    for (size_t i = 0; kube->exact && i < kube->allowed.count; i++)
        strings_add(&launch->request->nodes, kube->allowed.at[i]);
    launch_announce_nodes(launch);
    if (trouble)
        record(launch, trouble, NULL, trouble->words);
}
