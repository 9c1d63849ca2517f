/* The objects of a run, for each workload. None of them starts a pod a second time, but for a StatefulSet. */
#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/units.h"
#include "launch/kubernetes/kube.h"

enum { USUAL_STORAGE_MIB = 1024 };

const struct workload_kind workload_kinds[] = {
    [WORKLOAD_JOB] = {"jobs.batch", "services", "batch/v1", NULL},
    [WORKLOAD_MPIJOB] = {"mpijobs.kubeflow.org", NULL, "kubeflow.org/v2beta1", "the Kubeflow MPI Operator"},
    [WORKLOAD_TRAINJOB] = {"trainjobs.trainer.kubeflow.org", "trainingruntimes.trainer.kubeflow.org",
                           "trainer.kubeflow.org/v1alpha1", "Kubeflow Trainer v2"},
    [WORKLOAD_STATEFULSET] = {"statefulsets.apps", "services,persistentvolumeclaims", "apps/v1", NULL},
};

/* It takes the body's reference. */
static json_t *object_of(const struct kube *kube, const char *api, const char *kind, const char *key, json_t *body)
{
    return json_pack("{ss ss so so}", "apiVersion", api, "kind", kind, "metadata", kube_metadata(kube, true), key,
                     body);
}

static json_t *workload_of(const struct kube *kube, const char *kind, json_t *spec)
{
    json_t *object = object_of(kube, workload_kinds[kube->workload].api, kind, "spec", spec);
    const char *queue = kube->request->plan.kubernetes.queue;
    if (queue)
        json_object_set_new(tree_at(object, "metadata.labels"), "kueue.x-k8s.io/queue-name", json_text(queue));
    /* Applying a workload that exists would start nothing, and leave its old verdict to stand for a new run. kubectl
     * ignores this version when it creates the object, and no stored object has it, so a second apply is a conflict. */
    if (kube->rendered)
        json_object_set_new(json_object_get(object, "metadata"), "resourceVersion", json_string("1"));
    return object;
}

json_t *kube_namespace(const char *name)
{
    return json_pack("{ss ss s{ss s{ss}}}", "apiVersion", "v1", "kind", "Namespace", "metadata", "name", name, "labels",
                     "app.kubernetes.io/managed-by", "shakedown");
}

json_t *kube_anchor(const struct kube *kube, json_t *files)
{
    if (kube->topology_xml)
        json_object_set_new(files, "topo.xml", json_text(kube->topology_xml));
    json_t *anchor = object_of(kube, "v1", "ConfigMap", "data", files);
    AUTO_FREE char *command = kube->rendered ? NULL : kube_command_mark();
    tree_merge_new(anchor, json_pack("{s{s{ss ss*}}}", "metadata", "annotations", STANDING_NOTE,
                                     standing_names[kube->rendered ? STANDING_RENDERED : STANDING_ATTACHED],
                                     COMMAND_NOTE, command));
    return anchor;
}

static json_t *secret_of(const struct kube *kube)
{
    unsigned char bytes[32];
    char hex[2 * sizeof bytes + 1];
    randombytes_buf(bytes, sizeof bytes);
    return object_of(kube, "v1", "Secret", "stringData",
                     json_pack("{ss}", "secret", sodium_bin2hex(hex, sizeof hex, bytes, sizeof bytes)));
}

/* With "All", a node that has lost a NIC still gets its pod, and the checks name what is missing. */
static json_t *claim_template_of(const struct kube *kube)
{
    json_t *requests = json_array(), *count;
    const char *class;
    json_object_foreach (kube->claims, class, count)
        json_array_append_new(requests, json_pack("{so s{ss ss sO*}}", "name",
                                                  json_sprintf("devices-%zu", json_array_size(requests)), "exactly",
                                                  "deviceClassName", class, "allocationMode",
                                                  json_is_null(count) ? "All" : "ExactCount", "count",
                                                  json_is_null(count) ? NULL : count));
    return object_of(kube, "resource.k8s.io/v1", "ResourceClaimTemplate", "spec",
                     json_pack("{so s{s{so}}}", "metadata", json_pack("{s{ss}}", "labels", RUN_LABEL, kube->name),
                               "spec", "devices", "requests", requests));
}

static json_t *service_of(const struct kube *kube)
{
    return object_of(kube, "v1", "Service", "spec",
                     json_pack("{ss sb s{ss}}", "clusterIP", "None", "publishNotReadyAddresses", true, "selector",
                               RUN_LABEL, kube->name));
}

/* With a limit for the whole Job, one lost pod would take the others with it, and the lead's log too. Only the lead's
 * verdict ends it at once. */
static json_t *job_spec(const struct kube *kube)
{
    json_t *spec = json_pack("{ss sI sI si}", "completionMode", "Indexed", "completions", (json_int_t)kube->pods,
                             "parallelism", (json_int_t)kube->pods, "backoffLimitPerIndex", 0);
    if (kube->rendered)
        json_object_set_new(spec, "podFailurePolicy",
                            json_pack("{s[{ss s{ss ss s[iii]}}]}", "rules", "action", "FailJob", "onExitCodes",
                                      "containerName", CONTAINER, "operator", "In", "values", 1, 2, 3));
    json_object_set_new(spec, "template", kube_pod(kube, false));
    return spec;
}

static void add_job(const struct kube *kube, json_t *objects)
{
    json_t *spec = job_spec(kube);
    json_object_set_new(tree_at(spec, "template.spec"), "subdomain", json_string(kube->name));
    json_array_append_new(objects, service_of(kube));
    json_array_append_new(objects, workload_of(kube, "Job", spec));
}

static void add_mpijob(const struct kube *kube, json_t *objects)
{
    json_t *replicas = json_pack("{s{si ss so} s{sI ss so}}", "Launcher", "replicas", 1, "restartPolicy", "Never",
                                 "template", kube_pod(kube, true), "Worker", "replicas", (json_int_t)kube->pods,
                                 "restartPolicy", "Never", "template", kube_pod(kube, false));
    json_t *spec =
        json_pack("{sI ss s{si ss} so}", "slotsPerWorker", (json_int_t)MAX(json_get_int(kube->limits, GPU_RESOURCE), 1),
                  "launcherCreationPolicy", "WaitForWorkersReady", "runPolicy", "backoffLimit", 0, "cleanPodPolicy",
                  "Running", "mpiReplicaSpecs", replicas);
    json_array_append_new(objects, workload_of(kube, "MPIJob", spec));
}

static void add_trainjob(const struct kube *kube, json_t *objects)
{
    json_t *job = json_pack("{ss s{s{s{ss}} so}}", "name", CONTAINER, "template", "metadata", "labels",
                            "trainer.kubeflow.org/trainjob-ancestor-step", "trainer", "spec", job_spec(kube));
    json_t *runtime =
        json_pack("{s{sI} s{s{s{sb sb} s[o]}}}", "mlPolicy", "numNodes", (json_int_t)kube->pods, "template", "spec",
                  "network", "enableDNSHostnames", true, "publishNotReadyAddresses", true, "replicatedJobs", job);
    json_array_append_new(objects,
                          object_of(kube, workload_kinds[WORKLOAD_TRAINJOB].api, "TrainingRuntime", "spec", runtime));
    json_array_append_new(objects, workload_of(kube, "TrainJob",
                                               json_pack("{s{ss ss ss} s{sI}}", "runtimeRef", "apiGroup",
                                                         "trainer.kubeflow.org", "kind", "TrainingRuntime", "name",
                                                         kube->name, "trainer", "numNodes", (json_int_t)kube->pods)));
}

static void add_statefulset(const struct kube *kube, json_t *objects)
{
    const struct kubernetes_plan *plan = &kube->request->plan.kubernetes;
    json_t *metadata = kube_metadata(kube, false);
    json_object_set_new(metadata, "name", json_string("results"));
    json_t *claim = json_pack(
        "{so s{s[s] ss* s{s{so}}}}", "metadata", metadata, "spec", "accessModes", "ReadWriteOnce", "storageClassName",
        plan->storage_class, "resources", "requests", "storage",
        json_sprintf("%" PRId64 "Mi", plan->storage_bytes > 0 ? plan->storage_bytes / MIB : USUAL_STORAGE_MIB));
    json_t *spec =
        json_pack("{ss sI ss s{s{ss}} s{ss} so s[o]}", "serviceName", kube->name, "replicas", (json_int_t)kube->pods,
                  "podManagementPolicy", "Parallel", "selector", "matchLabels", RUN_LABEL, kube->name,
                  "persistentVolumeClaimRetentionPolicy", "whenDeleted", kube->rendered ? "Retain" : "Delete",
                  "template", kube_pod(kube, false), "volumeClaimTemplates", claim);
    json_array_append_new(objects, service_of(kube));
    json_array_append_new(objects, workload_of(kube, "StatefulSet", spec));
}

json_t *kube_objects(const struct kube *kube)
{
    static void (*const adders[])(const struct kube *, json_t *) = {[WORKLOAD_JOB] = add_job,
                                                                    [WORKLOAD_MPIJOB] = add_mpijob,
                                                                    [WORKLOAD_TRAINJOB] = add_trainjob,
                                                                    [WORKLOAD_STATEFULSET] = add_statefulset};
    json_t *objects = json_array();
    if (kube->rendered)
        json_array_append_new(objects, secret_of(kube));
    if (json_object_size(kube->claims))
        json_array_append_new(objects, claim_template_of(kube));
    adders[kube->workload](kube, objects);
    return objects;
}
