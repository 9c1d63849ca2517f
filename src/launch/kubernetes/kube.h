/* What the files of the Kubernetes launcher share.
 *
 * A run's pods either wait for the command, which starts an agent in each through `kubectl exec`, or, as `render`
 * prints them, run the suite by themselves (mpi.c). Each run has a ConfigMap, its anchor, that owns its other objects
 * and says whether they are still wanted. */
#pragma once

#include "launch/kubernetes/kubectl.h"
#include "model/plan.h"

#define RUN_LABEL "shakedown/run"
#define ROLE_LABEL "shakedown/role"
#define WORKLOAD_LABEL "shakedown/workload"
#define TYPE_LABEL "node.kubernetes.io/instance-type"
#define GPU_RESOURCE "nvidia.com/gpu"
/* The name that Kubeflow Trainer demands. */
#define CONTAINER "node"
#define BIN_FOLDER "/shakedown/bin"
#define PLAN_FOLDER "/shakedown/plan"
#define RESULTS_FOLDER "/shakedown/results"
#define AGENT_MARK BIN_FOLDER "/agent.pid"

/* Of a pod that never reached its lead, so that its Job can tell that from a verdict. */
enum { EXIT_NOT_JOINED = 4 };

/* A run, and what the cluster has for it. */
struct kube {
    struct request *request;
    struct kubectl kubectl;
    bool rendered, detach;
    bool offline; /* no cluster is asked */
    char *name;
    char *id; /* which tells it from an earlier run of that name */
    enum workload workload;
    string_list notes; /* for the operator */

    int64_t pods;
    json_t *nodes;       /* those that may get a pod; empty where they are not known */
    string_list allowed; /* the names that the pods are held to, if any */
    bool exact;          /* each of those must get one */
    json_t *limits;      /* each pod's resources */
    json_t *annotations;
    bool has_devices;         /* of the fabric, among the limits */
    bool has_some_gpus;       /* the operator asked for a number, and a node may have more */
    json_t *claims;           /* by device class: how many devices each pod claims, or null for all of its node's */
    const char *topology_xml; /* the platform's file for these nodes, or NULL */
    char *sidecar_image;
    json_t *old_objects; /* by their ids: the warnings and pods from before the run */
};

/* kube_survey.c: fills `kube`, which has its request and the three flags, and settles the request's platform. With
 * `rendered`, a cluster that can't be asked makes it offline. */
bool kube_survey(struct kube *kube, struct error *err);
void kube_free(struct kube *kube);
void kube_note(struct kube *kube, const char *format, ...) __attribute__((format(printf, 2, 3)));
void kube_obstacle(struct kube *kube, const char *cause, const char *node, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* kube_nodes.c */
/* `all` is NULL where the nodes can't be listed. */
bool kube_choose_nodes(struct kube *kube, const json_t *all, struct error *err);
/* Asks for as many of a resource as a whole node has, and takes out the nodes with fewer. `cause` is for those. */
bool kube_ask_for_all(struct kube *kube, const char *resource, const char *cause, struct error *err);
/* After the last of those. */
bool kube_count_pods(struct kube *kube, struct error *err);
int64_t node_allocatable(const json_t *node, const char *resource);
/* Whether one of its labels, as KEY=VALUE, matches. */
bool node_has_label(const json_t *node, const char *pattern);

/* kube_platform.c */
bool kube_detect_platform(struct kube *kube, struct error *err);
bool kube_wire_platform(struct kube *kube, struct error *err);

/* kube_pod.c: a pod's template. An MPIJob's launcher gets no node to itself. */
json_t *kube_pod(const struct kube *kube, bool is_launcher);
/* Of an object of the run, with its name if `named`. */
json_t *kube_metadata(const struct kube *kube, bool named);

/* kube_objects.c */
struct workload_kind {
    const char *resource; /* as kubectl takes it */
    const char *others;   /* that come with it */
    const char *api, *maker;
};

extern const struct workload_kind workload_kinds[];

json_t *kube_namespace(const char *name);
/* It takes the reference of `files`, which the pods get. */
json_t *kube_anchor(const struct kube *kube, json_t *files);
/* The rest, in the order in which they must be made. */
json_t *kube_objects(const struct kube *kube);

/* kube_render.c: the YAML of a run that goes by itself, for the caller to free. NULL with an error. */
char *kube_render(struct kube *kube, struct error *err);

/* kube_runs.c */
enum standing { STANDING_ATTACHED, STANDING_KEPT, STANDING_DETACHED, STANDING_RENDERED, STANDING_ABANDONED };

#define STANDING_NOTE "shakedown/standing"
#define COMMAND_NOTE "shakedown/command"
#define HEARTBEAT_NOTE "shakedown/heartbeat"

enum { HEARTBEAT_S = 15, ABANDONED_AFTER_S = 90 };

extern const char *const standing_names[];

struct cluster_run {
    char *name;
    int workload;
    enum standing standing;
};

typedef LIST(struct cluster_run) cluster_run_list;

/* What tells this command from any other. The caller frees it. */
char *kube_command_mark(void);
/* The runs in the namespace. */
bool kube_list_runs(const struct kubectl *kubectl, cluster_run_list *runs, struct error *err);
void cluster_runs_free(cluster_run_list *runs);
bool kube_set_standing(const struct kubectl *kubectl, const char *name, enum standing standing, struct error *err);
/* Returns once its pods are gone. The workload may be UNKNOWN. */
bool kube_remove_run(const struct kubectl *kubectl, const char *name, int workload, struct error *err);
/* Makes the namespace unless it is there. */
bool kube_ensure_namespace(const struct kubectl *kubectl, struct error *err);
/* True if it did: only where shakedown made it, and it holds nothing. */
bool kube_remove_namespace(const struct kubectl *kubectl);

/* kube_trouble.c: the cluster's account of why pods don't run. */
struct trouble {
    const char *cause, *fix; /* no cause where there is none; no fix for the cause's own */
    bool may_pass;           /* by itself, within moments */
    char words[700];
};

bool pod_is_ready(const json_t *pod);
/* What it is doing, if it has no trouble. */
const char *pod_stage(const json_t *pod);
/* `events` are the namespace's warnings, and its news of images that are being pulled. */
struct trouble pod_trouble(const json_t *pod, const json_t *events);
/* Why a controller makes no pods for the run. */
struct trouble creation_trouble(const char *name, const json_t *events);
/* For a refusal in the API server's words. */
struct trouble refusal_trouble(const char *said);
/* For a user who may not run commands in the pods. */
struct trouble exec_denial(const char *namespace_name);
/* Why a pod that ran has stopped, where that is no fault of its node's. A null pod is one that is gone. */
struct trouble pod_excuse(const json_t *pod);
/* The same from the last words of a `kubectl exec` that has ended, which come seconds before the pod's status. */
struct trouble exec_excuse(const char *last_words);

/* kube_await.c: seats the pods that get Ready, and opens the journal with findings for the others. */
struct launch;
void kube_await(struct launch *launch, struct kube *kube);
/* Turns the launch's loop for that long, or until it stops. */
void kube_pause(struct launch *launch, double seconds);
/* Before anything is made, since an earlier run of the same name may have left warnings, and pods that are still
 * being deleted. */
void kube_note_old_objects(struct kube *kube);
/* Opens the journal for a run that could make no pod. */
void kube_give_up(struct launch *launch, const struct kube *kube, const struct trouble *trouble);
/* Removes the runs whose commands are gone, and names those of the others that may hold nodes. True if one of those
 * may yet turn out to be gone. */
bool kube_sweep(struct launch *launch, const struct kube *kube, struct text *others);
