/* Looking at a cluster before anything is created in it. */
#include <sodium.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/regex.h"
#include "launch/kubernetes/kube.h"
#include "parse/topology.h"

static const double RENDER_SILENCE_S = 20;

void kube_note(struct kube *kube, const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    strings_add(&kube->notes, line);
}

void kube_obstacle(struct kube *kube, const char *cause, const char *node, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    *PUSH(&kube->request->plan.kubernetes.obstacles) = (struct obstacle){xstrdup(cause), xstrdup(node), xstrdup(line)};
}

static char *fresh_name(void)
{
    char suffix[] = "xxxxxx";
    for (char *letter = suffix; *letter; letter++)
        *letter = "bcdfghjklmnpqrstvwxz2456789"[randombytes_uniform(27)];
    return xformat("shakedown-%s", suffix);
}

static bool check_call(const struct kube *kube, struct error *err)
{
    const struct plan *plan = &kube->request->plan;
    if (!plan->image)
        return FAIL(err, "Kubernetes needs --image, the image that you train with");
    if (!plan->nodes && !plan->hosts && !plan->hostfile)
        return FAIL(err, "Kubernetes needs the nodes, from --nodes N, --nodes all or --hosts");
    if (kube->workload != WORKLOAD_STATEFULSET &&
        (plan->kubernetes.storage_class || plan->kubernetes.storage_bytes > 0))
        return FAIL(err, "only --workload statefulset claims storage");
    return true;
}

static bool has_operator(const struct kube *kube, struct error *err)
{
    const struct workload_kind *kind = &workload_kinds[kube->workload];
    if (!kind->maker || kube->offline)
        return true;
    AUTO_FREE char *path = xformat("--raw=/apis/%s", kind->api),
                   *plural = xstrndup(kind->resource, strcspn(kind->resource, "."));
    AUTO_JSON *api = kubectl_json(&kube->kubectl, NULL, err, "get", path, NULL);
    if (!api && !kubectl_found_none(err))
        return err->cause != NULL;
    return tree_find(json_object_get(api, "resources"), "name", plural) ||
           FAIL(err,
                "--workload %s needs %s, and the cluster has no %s in %s; install it, or use --workload job, "
                "which needs no operator",
                workload_names[kube->workload], kind->maker, plural, kind->api);
}

/* A StatefulSet takes any claim that has its pod's name, with what is on it, and an attached one then deletes it. */
static bool has_no_claims(struct kube *kube, struct error *err)
{
    if (kube->workload != WORKLOAD_STATEFULSET || kube->offline || !kube->request->plan.kubernetes.name)
        return true;
    struct error ignored; /* who may not list them may not make the workload either */
    AUTO_JSON *claims = kubectl_list(&kube->kubectl, "persistentvolumeclaims", NULL, &ignored);
    AUTO_FREE char *pattern = xformat("^results-%s-\\d+$", kube->name);
    json_t *claim;
    EACH_JSON (claim, claims) {
        const char *name = tree_text(claim, "metadata.name");
        /* Those of a killed run go with it. */
        if (!regex_matches(pattern, name) || (!kube->rendered && tree_at(claim, "metadata.ownerReferences") &&
                                              json_get_text(tree_at(claim, "metadata.labels"), RUN_LABEL)))
            continue;
        if (!kube->rendered)
            return FAIL(err, "the run would take the claim %s, and delete it; choose another --name", name);
        kube_note(kube, "the claim %s is there already, and an earlier run on it will move to a subfolder", name);
        break;
    }
    return true;
}

/* Its verdict would pass for that of the objects that are about to be rendered. */
static bool has_no_earlier_run(const struct kube *kube, struct error *err)
{
    if (!kube->rendered || kube->offline || !kube->request->plan.kubernetes.name)
        return true;
    for (int workload = 0; workload_names[workload]; workload++) {
        struct error ignored; /* the cluster may not have that kind, and `kubectl apply` is refused in any case */
        AUTO_JSON *found = kubectl_json(&kube->kubectl, NULL, &ignored, "get", workload_kinds[workload].resource,
                                        kube->name, "--ignore-not-found", "--output=json", NULL);
        if (json_is_object(found))
            return FAIL(err,
                        "the namespace %s has a %s named %s already, and applying that name again would test nothing. "
                        "Choose another --name, or remove the earlier run: shakedown clean %s --namespace %s",
                        kube->kubectl.namespace_name, workload_names[workload], kube->name, kube->name,
                        kube->kubectl.namespace_name);
    }
    return true;
}

/* `nodes` stays NULL where the cluster is there, and does not tell. */
static bool list_nodes(struct kube *kube, json_t **nodes, struct error *err)
{
    if (!kubectl_open(&kube->kubectl, &kube->request->plan.kubernetes, err))
        return false;
    if (kube->rendered)
        kube->kubectl.silence_s = RENDER_SILENCE_S;
    *nodes = kubectl_list(&kube->kubectl, "nodes", NULL, err);
    if (!*nodes && err->cause)
        kube_note(kube, "the nodes can't be listed: %s", err->message);
    return *nodes || err->cause || FAIL_IN(err, "cannot ask the cluster");
}

bool kube_survey(struct kube *kube, struct error *err)
{
    struct request *request = kube->request;
    struct kubernetes_plan *plan = &request->plan.kubernetes;
    AUTO_JSON *nodes = NULL;
    kube->workload = (enum workload)MAX(plan->workload, WORKLOAD_JOB);
    kube->id = fresh_name();
    kube->name = xstrdup(plan->name ? plan->name : kube->id);
    kube->nodes = json_array();
    kube->limits = json_object();
    kube->claims = json_object();
    kube->annotations = json_object();
    if (!check_call(kube, err))
        return false;
    if (!kube->offline && !list_nodes(kube, &nodes, err)) {
        if (!kube->rendered || plan->context)
            return false;
        kube_note(kube, "no cluster is at hand: %s", err->message);
        kube->offline = true;
    }
    if (!has_operator(kube, err) || !has_no_earlier_run(kube, err) || !has_no_claims(kube, err) ||
        !kube_choose_nodes(kube, nodes, err) || (!request->plan.platform && !kube_detect_platform(kube, err)) ||
        !kube_wire_platform(kube, err) || !kube_count_pods(kube, err))
        return false;
    AUTO_JSON *chosen = json_pack("{sO}", "items", kube->nodes);
    if (!request->plan.topology)
        topology_of_kubernetes(chosen, &request->plugs);
    if (!kube->rendered) {
        replace_string(&plan->context, kube->kubectl.context);
        replace_string(&plan->namespace_name, kube->kubectl.namespace_name);
    }
    return true;
}

void kube_free(struct kube *kube)
{
    kubectl_close(&kube->kubectl);
    strings_free(&kube->notes);
    strings_free(&kube->allowed);
    json_decref(kube->nodes);
    json_decref(kube->limits);
    json_decref(kube->claims);
    json_decref(kube->annotations);
    json_decref(kube->old_objects);
    free(kube->name);
    free(kube->id);
    free(kube->sidecar_image);
}
