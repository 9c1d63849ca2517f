/* Kubernetes, from the operator's machine: a workload whose pods wait, and one `kubectl exec` for each agent. */
#include <stdlib.h>
#include <string.h>

#include "base/shell.h"
#include "launch/copy_binary.h"
#include "launch/kubernetes/kube.h"
#include "launch/launcher.h"

static const double LOGS_SILENCE_S = 10, FIRST_PAUSE_S = 0.25;

enum { WEBHOOK_ATTEMPTS = 7 };

/* In the background, so that the agent outlives a runtime that ends the process of a connection that has closed. */
static const char starter[] = "export TMPDIR=\"${TMPDIR:-/tmp}\" PATH=\"$PATH:" BIN_FOLDER "\"; exec 8<&0; "
                              "\"$@\" <&8 8<&- & echo $! >" AGENT_MARK "; wait $!";

struct deployment {
    struct kube kube;
    struct launch *launch;
    bool anchored;
    uv_timer_t heartbeat;
    struct child *beat;
    int beats;
};

static bool survey(struct launch *launch, string_list *notes, struct error *err)
{
    struct deployment *deployment = launch->own = xcalloc(1, sizeof *deployment);
    *deployment = (struct deployment){.kube = {.request = launch->request, .detach = launch->detach}, .launch = launch};
    struct kube *kube = &deployment->kube;
    bool known = kube_survey(kube, err);
    if (known && launch->detach) /* for its ticket */
        replace_string(&launch->request->plan.kubernetes.name, kube->name);
    EACH (note, &kube->notes)
        strings_add(notes, *note);
    return known;
}

static void forget(struct launch *launch)
{
    struct deployment *deployment = launch->own;
    if (deployment)
        kube_free(&deployment->kube);
    free(deployment);
}

static void ignore_line(void *owner, const char *line)
{
}

static void beat_ended(void *owner, const struct child_end *end)
{
    ((struct deployment *)owner)->beat = NULL;
}

static void beat(uv_timer_t *timer)
{
    static const struct child_events events = {.on_line = ignore_line, .on_output = ignore_line, .on_end = beat_ended};
    struct deployment *deployment = timer->data;
    AUTO(strings_free) string_list words = {0};
    struct error ignored; /* the next may do */
    if (deployment->beat) {
        child_terminate(deployment->beat, 1);
        return;
    }
    kubectl_words(&deployment->kube.kubectl, &words);
    words_add(&words, "annotate", "configmap", deployment->kube.name, "--overwrite", NULL);
    *PUSH(&words) = xformat(HEARTBEAT_NOTE "=%d", ++deployment->beats);
    deployment->beat = child_start(timer->loop, &words, &(string_list){0}, TETHERED, &events, deployment, &ignored);
}

/* Kubeflow Trainer's webhook looks for a TrainJob's runtime in a cache, which may lack one that has just been made. */
static bool create_object(struct deployment *deployment, const json_t *object, struct error *err)
{
    struct launch *launch = deployment->launch;
    int attempts = streq(json_get_text(object, "kind"), "TrainJob") ? WEBHOOK_ATTEMPTS : 1;
    for (double pause_s = FIRST_PAUSE_S;; pause_s *= 2) {
        if (kubectl_run(&deployment->kube.kubectl, object, NULL, err, "create", "--filename=-", "--validate=true",
                        NULL))
            return true;
        if (err->cause || !--attempts || launch->stopping)
            return false;
        kube_pause(launch, pause_s);
    }
}

static bool create(struct deployment *deployment, struct error *err)
{
    const struct kube *kube = &deployment->kube;
    AUTO_JSON *anchor = kube_anchor(kube, json_object()), *objects = kube_objects(kube);
    AUTO_JSON *made = kubectl_json(&kube->kubectl, anchor, err, "create", "--filename=-", "--output=json", NULL);
    if (!made)
        return false;
    deployment->anchored = true;
    uv_timer_init(&deployment->launch->loop, &deployment->heartbeat);
    deployment->heartbeat.data = deployment;
    uv_timer_start(&deployment->heartbeat, beat, HEARTBEAT_S * 1000UL, HEARTBEAT_S * 1000UL);
    json_t *object;
    EACH_JSON (object, objects) {
        tree_merge_new(object,
                       json_pack("{s{s[{ss ss ss sO?}]}}", "metadata", "ownerReferences", "apiVersion", "v1", "kind",
                                 "ConfigMap", "name", kube->name, "uid", tree_at(made, "metadata.uid")));
        if (!create_object(deployment, object, err))
            return false;
    }
    return true;
}

static void exec_words(const struct launch *launch, const struct seat *seat, size_t seats, const string_list *shell,
                       string_list *words)
{
    const struct deployment *deployment = launch->own;
    kubectl_words(&deployment->kube.kubectl, words);
    words_add(words, "exec", "--stdin", "--container=" CONTAINER, seat->host, "--", "sh", "-c", starter, "shakedown",
              NULL);
    EACH (word, shell)
        strings_add(words, *word);
}

/* The kubelet has just called the pod Ready, so a line that fails says nothing against the node. */
static const char *blame(const struct line *line, const char *last_words)
{
    return strstr(last_words, "forbidden") ? "pod-forbidden" : line->open ? "launch-failed" : NULL;
}

static void start(struct launch *launch)
{
    struct deployment *deployment = launch->own;
    struct kube *kube = &deployment->kube;
    AUTO_TEXT others = {0};
    struct error err = {0};
    bool going = kube->pods > 0 && kube_ensure_namespace(&kube->kubectl, &err);
    if (going) {
        kube_sweep(launch, kube, &others);
        kube_note_old_objects(kube);
        launch_note(launch, "the %s %s, in the namespace %s", workload_names[kube->workload], kube->name,
                    kube->kubectl.namespace_name);
        if (kubectl_denies_exec(&kube->kubectl)) {
            struct trouble denial = exec_denial(kube->kubectl.namespace_name);
            kube_give_up(launch, kube, &denial);
            return;
        }
    }
    if (going && create(deployment, &err)) {
        kube_await(launch, kube);
        /* Before it detaches, since another command removes an attached run whose command is gone. */
        if (launch->detach && !kube_set_standing(&kube->kubectl, kube->name, STANDING_DETACHED, &err))
            launch_stop(launch, END_REFUSED, "the run can't be marked as detached: %s", err.message);
        delivery_run(launch, &(struct courier){exec_words, blame, 1, TETHERED, 2 * launch->terms.silence_s});
        return;
    }
    struct trouble trouble = refusal_trouble(err.message);
    bool forbidden = streq(trouble.cause, "pod-forbidden");
    kube_give_up(launch, kube, forbidden ? &trouble : NULL);
    if (kube->pods > 0 && !forbidden)
        launch_stop(launch, END_REFUSED, "Kubernetes did not take the run: %s", err.message);
}

static void excuse(struct launch *launch, json_t *incident)
{
    const struct deployment *deployment = launch->own;
    struct error ignored;
    EACH (seat, &launch->seats) {
        if (!streq(seat->node, json_get_text(incident, "node")))
            continue;
        AUTO_JSON *pod = kubectl_json(&deployment->kube.kubectl, NULL, &ignored, "get", "pod", seat->host,
                                      "--ignore-not-found", "--output=json", NULL);
        struct trouble trouble = pod_excuse(pod);
        if (!trouble.cause && seat->line && !seat->line->open)
            trouble = exec_excuse(line_last_words(seat->line));
        if (trouble.cause)
            tree_merge_new(incident, json_pack("{ss so ss}", "cause", trouble.cause, "detail", json_text(trouble.words),
                                               "fix", trouble.fix));
    }
}

/* The agents' lines are in the run's logs already. A sidecar's are not, nor those of a container that failed. */
static void collect_logs(struct launch *launch, struct kube *kube)
{
    AUTO_FREE char *selector = xformat("--selector=" RUN_LABEL "=%s", kube->name);
    AUTO_TEXT output = {0};
    AUTO(strings_free) string_list lines = {0};
    struct error ignored;
    struct kubectl brisk = kube->kubectl;
    brisk.silence_s = fmin(LOGS_SILENCE_S, launch->terms.silence_s);
    if (launch->hurried || !(kube->sidecar_image || (int64_t)launch->seats.count < kube->pods))
        return;
    kubectl_run(&brisk, NULL, &output, &ignored, "logs", selector, "--all-containers", "--prefix", "--tail=200",
                "--ignore-errors", NULL);
    split(text_string(&output), "\n", &lines);
    EACH (line, &lines)
        launch->events->on_log(launch->owner, NULL, *line);
}

static void leave(struct launch *launch, struct kube *kube)
{
    bool keep = launch->request->plan.kubernetes.keep;
    struct error err;
    if (launch->detached)
        return;
    collect_logs(launch, kube);
    if (keep) {
        if (!kube_set_standing(&kube->kubectl, kube->name, STANDING_KEPT, &err))
            launch_note(launch, "%s may be taken for abandoned: %s", kube->name, err.message);
        launch_note(launch, "its pods hold their nodes until: shakedown clean %s --namespace %s", kube->name,
                    kube->kubectl.namespace_name);
    } else if (!kube_remove_run(&kube->kubectl, kube->name, (int)kube->workload, &err)) {
        launch_note(launch, "%s. To remove what is left: shakedown clean %s --namespace %s", err.message, kube->name,
                    kube->kubectl.namespace_name);
    }
}

static void clean_up(struct launch *launch)
{
    struct deployment *deployment = launch->own;
    if (deployment->anchored) {
        uv_close((uv_handle_t *)&deployment->heartbeat, NULL);
        if (deployment->beat)
            child_terminate(deployment->beat, 1);
        do
            launch_turn(launch);
        while (deployment->beat);
        leave(launch, &deployment->kube);
    }
    if (!launch->detached && !(deployment->anchored && launch->request->plan.kubernetes.keep))
        kube_remove_namespace(&deployment->kube.kubectl);
}

const struct launcher kubernetes_launcher = {
    .name = "kubernetes", .survey = survey, .start = start, .excuse = excuse, .clean_up = clean_up, .forget = forget};
