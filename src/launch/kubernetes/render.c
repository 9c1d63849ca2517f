/* The manifests of a run that needs no command: its plan travels in its anchor. */
#include <stdlib.h>
#include <string.h>

#include "launch/job_plan.h"
#include "launch/kubernetes/kube.h"

enum { MOST_CONFIG_BYTES = 1000000 };

static void add_file(json_t *files, const char *name, const json_t *content)
{
    AUTO_FREE char *text = json_document(content);
    json_object_set_new(files, name, json_text(text));
}

static json_t *files_for_pods(struct kube *kube, struct error *err)
{
    static const char *const for_pods[] = {"obstacles", "start_timeout", "context", "workload"};
    const struct request *request = kube->request;
    AUTO(strings_free) string_list secrets = {0};
    AUTO_JSON *plan = job_plan(request, &secrets, err), *platform = platform_write_for_nodes(&request->platform),
              *own = json_object(), *plugs = json_array();
    if (!plan)
        return NULL;
    EACH (secret, &secrets)
        kube_note(kube, "the pods take %.*s from that key of the Secret %s-env, which you make",
                  (int)strcspn(*secret, "="), *secret, kube->name);
    for (size_t i = 0; i < COUNT_OF(for_pods); i++)
        json_object_set(own, for_pods[i], json_object_get(json_object_get(plan, "kubernetes"), for_pods[i]));
    json_object_set(plan, "kubernetes", own);
    json_object_del(plan, "slurm");
    json_object_set_new(plan, "platform", json_string(PLAN_FOLDER "/platform.json"));
    json_t *files = json_object();
    EACH (plug, &request->plugs)
        json_array_append_new(plugs, shape_write(&switch_port_shape, plug));
    if (request->plugs.count) {
        json_object_set_new(plan, "topology", json_string(PLAN_FOLDER "/topology.json"));
        AUTO_JSON *topology = json_pack("{sO}", "plugs", plugs);
        AUTO_FREE char *line = json_line(topology);
        json_object_set_new(files, "topology.json", json_text(line));
    }
    add_file(files, "plan.json", plan);
    add_file(files, "platform.json", platform);
    return files;
}

/* Only one that is known to be absent, since deleting these objects would take it along. */
static void add_namespace(struct kube *kube, json_t *objects)
{
    const char *name = kube->request->plan.kubernetes.namespace_name;
    struct error err;
    if (name && kube->offline)
        kube_note(kube, "assumed: the namespace %s exists", name);
    else if (name && !kubectl_run(&kube->kubectl, NULL, NULL, &err, "get", "namespace", name, NULL) &&
             kubectl_found_none(&err))
        json_array_append_new(objects, kube_namespace(name));
}

char *kube_render(struct kube *kube, struct error *err)
{
    struct plan *plan = &kube->request->plan;
    if (!plan->kubernetes.init_image) {
        plan->kubernetes.init_image = xstrdup("shakedown:" SHAKEDOWN_VERSION);
        kube_note(kube, "assumed: the nodes can pull %s, which has this program; --init-image says otherwise",
                  plan->kubernetes.init_image);
    }
    EACH (obstacle, &plan->kubernetes.obstacles)
        kube_note(kube, "%s%s%s: %s", obstacle->cause, obstacle->node ? " " : "", obstacle->node ? obstacle->node : "",
                  obstacle->detail);
    json_t *files = files_for_pods(kube, err), *object;
    if (!files)
        return NULL;
    AUTO_JSON *objects = json_array(), *anchor = kube_anchor(kube, files), *others = kube_objects(kube);
    if (json_string_length(json_object_get(files, "topology.json")) > MOST_CONFIG_BYTES) {
        error_set(err, NULL,
                  "the topology is more than the megabyte that a ConfigMap holds; use `run`, or a smaller one");
        return NULL;
    }
    kube_note(kube,
              "these objects run once. If applying them fails with \"the object has been modified\", "
              "an earlier run has the name, and nothing was tested: `shakedown clean %s` comes first",
              kube->name);
    add_namespace(kube, objects);
    /* A TrainingRuntime goes first, which gives Kubeflow Trainer's webhook more time to learn of it. */
    json_t *runtime = tree_find(others, "kind", "TrainingRuntime");
    if (runtime) {
        json_array_append(objects, runtime);
        kube_note(kube, "if the TrainJob is refused because its runtime is not found, apply these objects again");
    }
    json_array_append(objects, anchor);
    EACH_JSON (object, others)
        if (object != runtime)
            json_array_append(objects, object);
    struct text yaml = {0};
    EACH (note, &kube->notes) {
        text_add(&yaml, "# ");
        text_add_plain(&yaml, *note);
        text_add(&yaml, "\n");
    }
    EACH_JSON (object, objects) {
        AUTO_FREE char *document = tree_yaml(object);
        text_add(&yaml, "%s", document);
    }
    return text_take(&yaml);
}
