/* A pod's template: ours, then the platform's patch, then the operator's. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/shell.h"
#include "launch/kubernetes/kube.h"
#include "model/secrets.h"

#define PROGRAM BIN_FOLDER "/shakedown"
#define CLAIM "fabric"
#define TOPOLOGY_FILE "/etc/nccl/topo.xml"

enum { GRACE_S = 10, LATE_START_S = 600, CLAIM_GROUP = 65532, MOST_GPUS = 64 };

/* It keeps a pod up for its agent, and gives the node back once there has been none for a while. Its arguments are the
 * seconds to wait for the first and after the last, or -1 for ever, and its exit status then. The kubelet signals only
 * this process, and the agent must hear of it, or its node would seem to have died. */
static const char holder[] = "mark=" AGENT_MARK "; rm -f $mark; left=$1\n"
                             "trap '[ -s $mark ] && read pid <$mark && kill $pid 2>/dev/null && sleep 2; exit 3' TERM\n"
                             "while [ $left != 0 ]; do\n"
                             "  sleep 1 & wait $!\n"
                             "  left=$((left - 1))\n"
                             "  [ -s $mark ] && read pid <$mark || continue\n"
                             "  set -- $1 $2 $3 " RESULTS_FOLDER "/shakedown-run.*\n"
                             "  [ -d /proc/$pid ] || [ -d $4 ] || [ $left -gt $2 ] && left=$2\n"
                             "done\n"
                             "exit $3\n";

/* A StatefulSet starts its pods again and again. The suite runs once for each rendering, whose id is the first
 * argument, and the claim remembers that. A pod that finds its id there has tested nothing, so it repeats any verdict
 * but a pass. */
static const char once[] = "trap 'kill $pid 2>/dev/null && wait $pid; exit 3' TERM\n"
                           "begun=$0.begun/$1; shift\n"
                           "if [ -e \"$begun\" ]; then\n"
                           "  echo \"This pod has run before, and does not run again. Its claim has $0.\"\n"
                           "  echo \"Nothing was tested now. To test again, render and apply a new run.\"\n"
                           "  [ -d \"$0\" ] && ! \"$1\" report \"$0\" >/dev/null 2>&1 && \"$1\" report \"$0\"\n"
                           "elif mkdir -p \"$begun\"; then\n"
                           "  \"$@\" & pid=$!; wait $pid; echo \"shakedown ended with status $?\"; pid=\n"
                           "fi\n"
                           "while :; do sleep 3600 & wait $!; done\n";

/* The kubelet expands $(NAME) and $$ in commands and variables. */
static json_t *literal(const char *text)
{
    AUTO_TEXT escaped = {0};
    for (; *text; text++)
        text_add(&escaped, *text == '$' && (text[1] == '(' || text[1] == '$') ? "$%c" : "%c", *text);
    return json_text(text_string(&escaped));
}

json_t *kube_metadata(const struct kube *kube, bool named)
{
    const struct kubernetes_plan *plan = &kube->request->plan.kubernetes;
    json_t *labels = tree_of_pairs(&plan->labels);
    tree_merge_new(labels, json_pack("{ss ss ss}", "app.kubernetes.io/managed-by", "shakedown", RUN_LABEL, kube->name,
                                     WORKLOAD_LABEL, workload_names[kube->workload]));
    return json_pack("{ss* ss* so}", "name", named ? kube->name : NULL, "namespace",
                     named ? plan->namespace_name : NULL, "labels", labels);
}

static json_t *command_of(const struct kube *kube, bool is_launcher)
{
    const struct request *request = kube->request;
    AUTO(strings_free) string_list words = {0};
    AUTO_FREE char *out = xformat(RESULTS_FOLDER "/%s", kube->name);
    if (!kube->rendered) {
        bool for_ever = is_launcher || request->plan.kubernetes.keep;
        words_add(&words, "sh", "-c", holder, "shakedown", NULL);
        *PUSH(&words) =
            xformat("%.0f", for_ever ? -1 : kubernetes_start_timeout_s(&request->plan.kubernetes) + LATE_START_S);
        *PUSH(&words) = xformat("%.0f", for_ever ? -1 : ceil(request->plan.node_timeout_s));
        strings_add(&words, kube->detach ? "0" : "3");
    } else {
        if (kube->workload == WORKLOAD_STATEFULSET)
            words_add(&words, "sh", "-c", once, out, kube->id, NULL);
        words_add(&words, PROGRAM, "run", "--on=kubernetes", "--plan=" PLAN_FOLDER "/plan.json", NULL);
        words_add_option(&words, "--out", out);
        if (!isnan(request->min_busbw_gbs))
            *PUSH(&words) = xformat("--min-busbw=%.15g", request->min_busbw_gbs);
    }
    json_t *command = json_array();
    EACH (word, &words)
        json_array_append_new(command, literal(*word));
    return command;
}

/* It takes the value's reference. */
static void set_variable(json_t *env, const char *name, const char *key, json_t *value)
{
    json_t *variable = tree_find(env, "name", name);
    if (!variable)
        json_array_append_new(env, variable = json_object());
    json_object_clear(variable);
    json_object_set_new(variable, "name", json_string(name));
    json_object_set_new(variable, key, value);
}

static void set_from_field(json_t *env, const char *name, const char *field)
{
    set_variable(env, name, "valueFrom", json_pack("{s{ss}}", "fieldRef", "fieldPath", field));
}

static void set_from_secret(json_t *env, const char *name, const char *secret, const char *key)
{
    set_variable(env, name, "valueFrom", json_pack("{s{ss ss}}", "secretKeyRef", "name", secret, "key", key));
}

static void add_place(const struct kube *kube, bool is_launcher, json_t *env)
{
    static const struct {
        const char *index, *infix;
    } places[] = {
        [WORKLOAD_JOB] = {"metadata.annotations['batch.kubernetes.io/job-completion-index']", ""},
        [WORKLOAD_MPIJOB] = {"metadata.labels['training.kubeflow.org/replica-index']", "-worker"},
        [WORKLOAD_TRAINJOB] = {"metadata.annotations['batch.kubernetes.io/job-completion-index']", "-node-0"},
        [WORKLOAD_STATEFULSET] = {"metadata.labels['apps.kubernetes.io/pod-index']", ""},
    };
    const char *name = kube->name, *infix = places[kube->workload].infix;
    bool has_launcher = kube->workload == WORKLOAD_MPIJOB;
    if (!is_launcher) {
        set_from_field(env, "SHAKEDOWN_INDEX", places[kube->workload].index);
        set_variable(env, "SHAKEDOWN_HOST", "value", json_sprintf("%s%s-$(SHAKEDOWN_INDEX).%s", name, infix, name));
    }
    if (!kube->rendered) {
        set_variable(env, "SHAKEDOWN_SPOOL", "value", json_string(RESULTS_FOLDER));
        return;
    }
    set_from_field(env, "SHAKEDOWN_NODE", "spec.nodeName");
    set_variable(env, "SHAKEDOWN_PODS", "value", json_sprintf("%" PRId64, kube->pods));
    set_variable(env, has_launcher ? "SHAKEDOWN_LAUNCHER" : "SHAKEDOWN_LEAD", "value",
                 has_launcher ? json_sprintf("%s-launcher.%s", name, name)
                              : json_sprintf("%s%s-0.%s", name, infix, name));
    set_from_secret(env, "SHAKEDOWN_SECRET", name, "secret");
}

/* The others are on the PCI bus, and not every runtime sets a variable that tells them from GPUs that have failed. */
static void add_visible_gpus(const struct kube *kube, json_t *env)
{
    AUTO_TEXT list = {0};
    for (int64_t gpu = 0; gpu < MIN(json_get_int(kube->limits, GPU_RESOURCE), MOST_GPUS); gpu++)
        text_add_item(&list, ",", "%" PRId64, gpu);
    if (list.length)
        set_variable(env, "CUDA_VISIBLE_DEVICES", "value", json_string(list.data));
}

static void add_settings(const struct kube *kube, json_t *env)
{
    const struct request *request = kube->request;
    const string_list *layers[] = {&request->platform.env, &request->platform.kubernetes.env, &request->plan.env};
    if (kube->has_some_gpus)
        add_visible_gpus(kube, env);
    if (kube->topology_xml)
        set_variable(env, "NCCL_TOPO_FILE", "value", json_string(TOPOLOGY_FILE));
    for (size_t layer = 0; layer < COUNT_OF(layers); layer++) {
        EACH (variable, layers[layer]) {
            AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
            /* The lead hands the plan's other variables to the agents itself. */
            if (layers[layer] != &request->plan.env || (variable_is_public(name) && variable_is_recorded(*variable)))
                set_variable(env, name, "value", literal(*variable + strlen(name) + 1));
        }
    }
}

/* Every pod of a rendered run reads the plan, which takes these from the environment. */
static void add_secrets(const struct kube *kube, json_t *env)
{
    AUTO_FREE char *secret = xformat("%s-env", kube->name);
    EACH (variable, &kube->request->plan.env) {
        AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
        if (!variable_is_recorded(*variable))
            set_from_secret(env, name, secret, name);
    }
}

static json_t *container_of(const char *name, const char *image, json_t *command)
{
    return json_pack("{ss so so s{s{ss ss}} s{sb sb s{s[s]}} ss s[{ss ss}]}", "name", name, "image", json_text(image),
                     "command", command, "resources", "requests", "cpu", "100m", "memory", "256Mi", "securityContext",
                     "allowPrivilegeEscalation", false, "readOnlyRootFilesystem", true, "capabilities", "drop", "ALL",
                     "terminationMessagePolicy", "FallbackToLogsOnError", "volumeMounts", "name", "bin", "mountPath",
                     BIN_FOLDER);
}

/* `source` is NULL for a claim's, and its reference is taken. */
static void mount(json_t *spec, const char *name, const char *path, const char *sub_path, json_t *source)
{
    tree_merge_new(spec, json_pack("{s[{ss s[{ss ss ss*}]}]}", "containers", "name", CONTAINER, "volumeMounts", "name",
                                   name, "mountPath", path, "subPath", sub_path));
    if (!source)
        return;
    json_t *volume = json_pack("{ss}", "name", name);
    tree_merge_new(volume, source);
    tree_merge_new(spec, json_pack("{s[o]}", "volumes", volume));
}

static void add_volumes(const struct kube *kube, bool is_launcher, json_t *spec)
{
    mount(spec, "bin", BIN_FOLDER, NULL, json_pack("{s{}}", "emptyDir"));
    mount(spec, "results", RESULTS_FOLDER, NULL,
          kube->workload == WORKLOAD_STATEFULSET ? NULL : json_pack("{s{}}", "emptyDir"));
    mount(spec, "tmp", "/tmp", NULL, json_pack("{s{}}", "emptyDir"));
    if (!is_launcher)
        mount(spec, "shm", "/dev/shm", NULL, json_pack("{s{ss}}", "emptyDir", "medium", "Memory"));
    if (kube->rendered)
        mount(spec, "plan", PLAN_FOLDER, NULL, json_pack("{s{ss}}", "configMap", "name", kube->name));
    if (kube->topology_xml && !is_launcher)
        mount(spec, "plan", TOPOLOGY_FILE, "topo.xml", json_pack("{s{ss}}", "configMap", "name", kube->name));
}

static json_t *spec_of(const struct kube *kube, bool is_launcher)
{
    const struct plan *plan = &kube->request->plan;
    const struct kubernetes_plan *own = &plan->kubernetes;
    json_t *container = container_of(CONTAINER, plan->image, command_of(kube, is_launcher)), *env = json_array();
    add_place(kube, is_launcher, env);
    if (!is_launcher)
        add_settings(kube, env);
    if (kube->rendered)
        add_secrets(kube, env);
    json_object_set_new(container, "env", env);
    json_t *spec = json_pack("{ss si sb sb ss* s{s{ss}} s[o]}", "restartPolicy",
                             kube->workload == WORKLOAD_STATEFULSET ? "Always" : "Never",
                             "terminationGracePeriodSeconds", GRACE_S, "automountServiceAccountToken", false,
                             "enableServiceLinks", false, "serviceAccountName", own->service_account, "securityContext",
                             "seccompProfile", "type", "RuntimeDefault", "containers", container);
    if (own->init_image)
        json_object_set_new(spec, "initContainers",
                            json_pack("[o]", container_of("shakedown", own->init_image,
                                                          json_pack("[sss]", "shakedown", "place", PROGRAM))));
    add_volumes(kube, is_launcher, spec);
    EACH (secret, &own->pull_secrets)
        tree_merge_new(spec, json_pack("{s[{so}]}", "imagePullSecrets", "name", json_text(*secret)));
    struct error ignored; /* the plan was checked */
    tree_merge_new(spec, json_pack("{s[o]}", "tolerations", toleration_read(GPU_RESOURCE, &ignored)));
    EACH (toleration, &own->tolerations)
        tree_merge_new(spec, json_pack("{s[o]}", "tolerations", toleration_read(*toleration, &ignored)));
    return spec;
}

static json_t *own_container(const json_t *pod)
{
    return tree_find(tree_at(pod, "spec.containers"), "name", CONTAINER);
}

/* Of the operator's own, which the pod could write. */
static bool adds_storage(const json_t *patch)
{
    json_t *volume;
    EACH_JSON (volume, tree_at(patch, "spec.volumes"))
        if (!json_is_true(tree_at(volume, "persistentVolumeClaim.readOnly")) && !tree_at(volume, "emptyDir") &&
            !tree_at(volume, "configMap") && !tree_at(volume, "secret") && !tree_at(volume, "hostPath"))
            return true;
    return false;
}

static void take_a_node(const struct kube *kube, json_t *pod)
{
    const struct platform *platform = &kube->request->platform;
    const string_list *selector = &kube->request->plan.kubernetes.node_selector;
    json_t *spec = json_object_get(pod, "spec");
    if (json_object_size(kube->limits))
        tree_merge_new(own_container(pod),
                       json_pack("{s{sO sO}}", "resources", "requests", kube->limits, "limits", kube->limits));
    if (json_object_size(kube->claims)) {
        tree_merge_new(
            spec, json_pack("{s[{ss ss}]}", "resourceClaims", "name", CLAIM, "resourceClaimTemplateName", kube->name));
        tree_merge_new(own_container(pod), json_pack("{s{s[{ss}]}}", "resources", "claims", "name", CLAIM));
    }
    if (platform->fabric != UNKNOWN && platform->fabric != FABRIC_TCP) {
        tree_merge_new(own_container(pod),
                       json_pack("{s{s{s[s]}}}", "securityContext", "capabilities", "add", "IPC_LOCK"));
        /* containerd's filter forbids the NUMA calls that NCCL's host buffers need, so the cluster's default holds. */
        json_object_del(json_object_get(spec, "securityContext"), "seccompProfile");
    }
    /* So that any user can write the claim. The kubelet gives that group every file of another claim too. */
    if (kube->workload == WORKLOAD_STATEFULSET && !adds_storage(kube->request->plan.kubernetes.patch) &&
        !adds_storage(platform->kubernetes.pod))
        json_object_set_new(json_object_get(spec, "securityContext"), "fsGroup", json_integer(CLAIM_GROUP));
    if (json_object_size(kube->annotations))
        tree_merge_new(pod, json_pack("{s{sO}}", "metadata", "annotations", kube->annotations));
    if (selector->count)
        json_object_set_new(spec, "nodeSelector", tree_of_pairs(selector));
    /* Against the pods of other runs too, since two at once would measure each other. */
    tree_merge_new(spec, json_pack("{s{s{s[{s{s{ss}} ss}]}}}", "affinity", "podAntiAffinity",
                                   "requiredDuringSchedulingIgnoredDuringExecution", "labelSelector", "matchLabels",
                                   ROLE_LABEL, "node", "topologyKey", "kubernetes.io/hostname"));
    tree_merge(pod, platform->kubernetes.pod);
    if (!kube->has_devices)
        tree_merge(pod, platform->kubernetes.pod_without_devices);
    json_t *sidecar = tree_find(tree_at(pod, "spec.initContainers"), "name", platform->kubernetes.sidecar.container);
    if (sidecar && kube->sidecar_image)
        json_object_set_new(sidecar, "image", json_text(kube->sidecar_image));
}

static json_t *name_field(const char *relation, const char *node)
{
    return json_pack("{s[{ss ss s[o]}]}", "matchFields", "key", "metadata.name", "operator", relation, "values",
                     json_text(node));
}

/* A field takes one name only, and any one term is enough. So each term that a patch gave is repeated for each name. */
static void hold_to_nodes(const struct kube *kube, json_t *pod)
{
    AUTO(strings_free) string_list excluded = {0};
    struct error ignored; /* the plan was checked */
    if (!kube->allowed.count && kube->request->plan.slurm.exclude)
        hostlist_expand(kube->request->plan.slurm.exclude, &excluded, &ignored);
    if (!kube->allowed.count && !excluded.count)
        return;
    tree_merge_new(pod, json_pack("{s{s{s{s{s[]}}}}}", "spec", "affinity", "nodeAffinity",
                                  "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"));
    json_t *terms = tree_at(pod, "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution."
                                 "nodeSelectorTerms"),
           *term;
    AUTO_JSON *given = json_array_size(terms) ? json_copy(terms) : json_pack("[{}]");
    json_array_clear(terms);
    EACH_JSON (term, given) {
        EACH (node, &excluded)
            tree_merge_new(term, name_field("NotIn", *node));
        if (!kube->allowed.count)
            json_array_append(terms, term);
        EACH (node, &kube->allowed) {
            json_t *copy = json_deep_copy(term);
            tree_merge_new(copy, name_field("In", *node));
            json_array_append_new(terms, copy);
        }
    }
}

/* A volume has one source, so the one that a patch gives takes the place of ours. */
static void settle_volumes(json_t *pod)
{
    json_t *volume;
    EACH_JSON (volume, tree_at(pod, "spec.volumes"))
        if (json_object_size(volume) > 2)
            json_object_del(volume, "emptyDir");
}

/* What a quota demands of every pod stays. */
static void drop_devices(json_t *resources)
{
    const char *name;
    json_t *count;
    void *next;
    json_object_foreach_safe(resources, next, name, count) if (strchr(name, '/') || starts_with(name, "hugepages-"))
        json_object_del(resources, name);
}

json_t *kube_pod(const struct kube *kube, bool is_launcher)
{
    const struct request *request = kube->request;
    json_t *pod = json_pack("{so so}", "metadata", kube_metadata(kube, false), "spec", spec_of(kube, is_launcher));
    if (is_launcher) {
        /* The user that the platform runs pods as, and none of its devices. */
        tree_merge(tree_at(pod, "spec.securityContext"),
                   tree_at(request->platform.kubernetes.pod, "spec.securityContext"));
        set_variable(json_object_get(own_container(pod), "env"), "NVIDIA_VISIBLE_DEVICES", "value",
                     json_string("void"));
    } else {
        take_a_node(kube, pod);
    }
    tree_merge(pod, request->plan.kubernetes.patch);
    tree_merge_new(pod, json_pack("{s{s{ss ss}}}", "metadata", "labels", RUN_LABEL, kube->name, ROLE_LABEL,
                                  is_launcher ? "launcher" : "node"));
    json_t *security = json_object_get(own_container(pod), "securityContext");
    if (json_get_bool(security, "privileged")) { /* which the API server refuses beside a limit on privileges */
        json_object_del(security, "allowPrivilegeEscalation");
        json_object_del(json_object_get(security, "capabilities"), "drop");
    }
    settle_volumes(pod);
    if (is_launcher) {
        drop_devices(tree_at(own_container(pod), "resources.limits"));
        drop_devices(tree_at(own_container(pod), "resources.requests"));
    } else {
        hold_to_nodes(kube, pod);
    }
    return pod;
}
