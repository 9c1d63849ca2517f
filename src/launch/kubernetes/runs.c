/* The runs that a namespace holds: telling which are still wanted, and removing them. */
#include <errno.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/machine.h"
#include "base/regex.h"
#include "launch/kubernetes/kube.h"

static const double REMOVAL_S = 45, POLL_S = 0.3;

const char *const standing_names[] = {"attached", "kept", "detached", "rendered", "abandoned", NULL};

/* The same for two commands only if each can see the other's process. */
static char *machine_mark(void)
{
    struct stat processes = {0};
    stat("/proc/self/ns/pid", &processes);
    AUTO_FREE char *machine = machine_identity(),
                   *whole = xformat("%s %llu", machine, (unsigned long long)processes.st_ino);
    unsigned char digest[16];
    char hex[2 * sizeof digest + 1];
    crypto_generichash(digest, sizeof digest, (unsigned char *)whole, strlen(whole), NULL, 0);
    return xformat("%s/", sodium_bin2hex(hex, sizeof hex, digest, sizeof digest));
}

char *kube_command_mark(void)
{
    AUTO_FREE char *machine = machine_mark();
    return xformat("%s%d", machine, getpid());
}

static bool died_here(const char *command)
{
    AUTO_FREE char *machine = machine_mark();
    int64_t pid;
    return command && starts_with(command, machine) && parse_int(command + strlen(machine), &pid) && pid > 0 &&
           pid <= INT32_MAX && kill((pid_t)pid, 0) != 0 && errno == ESRCH;
}

static double seconds_of(const char *stamp)
{
    struct tm parts = {0};
    return stamp && strptime(stamp, "%Y-%m-%dT%H:%M:%SZ", &parts) ? (double)timegm(&parts) : NAN;
}

/* When an object was last written, by the API server's clock, since two operators' clocks may disagree. */
static double written_s(const json_t *object)
{
    double latest = seconds_of(tree_text(object, "metadata.creationTimestamp"));
    json_t *entry;
    EACH_JSON (entry, tree_at(object, "metadata.managedFields"))
        latest = fmax(latest, seconds_of(json_get_text(entry, "time")));
    return latest;
}

static double server_now_s(const struct kubectl *kubectl)
{
    struct error ignored;
    AUTO_JSON *probe = kubectl_json(kubectl, NULL, &ignored, "create", "configmap", "shakedown-clock",
                                    "--dry-run=server", "--output=json", NULL);
    return written_s(probe);
}

bool kube_list_runs(const struct kubectl *kubectl, cluster_run_list *runs, struct error *err)
{
    AUTO_JSON *anchors = kubectl_json(kubectl, NULL, err, "get", "configmaps", "--selector=" RUN_LABEL,
                                      "--show-managed-fields", "--output=json", NULL);
    AUTO_FREE char *own = kube_command_mark();
    double now_s = NAN;
    json_t *anchor;
    EACH_JSON (anchor, json_object_get(anchors, "items")) {
        const json_t *labels = tree_at(anchor, "metadata.labels"), *notes = tree_at(anchor, "metadata.annotations");
        const char *name = json_get_text(labels, RUN_LABEL), *command = json_get_text(notes, COMMAND_NOTE);
        int standing = name_index(standing_names, json_get_text(notes, STANDING_NOTE));
        if (standing < 0 || !streq(name, tree_text(anchor, "metadata.name")) || streq(command, own))
            continue;
        if (standing == STANDING_ATTACHED && died_here(command))
            standing = STANDING_ABANDONED;
        if (standing == STANDING_ATTACHED && isnan(now_s))
            now_s = server_now_s(kubectl);
        if (standing == STANDING_ATTACHED && now_s - written_s(anchor) > ABANDONED_AFTER_S)
            standing = STANDING_ABANDONED;
        *PUSH(runs) = (struct cluster_run){
            xstrdup(name), name_index(workload_names, json_get_text(labels, WORKLOAD_LABEL)), (enum standing)standing};
    }
    return anchors != NULL;
}

void cluster_runs_free(cluster_run_list *runs)
{
    EACH (run, runs)
        free(run->name);
    list_free(runs);
}

bool kube_set_standing(const struct kubectl *kubectl, const char *name, enum standing standing, struct error *err)
{
    AUTO_FREE char *note = xformat(STANDING_NOTE "=%s", standing_names[standing]);
    return kubectl_run(kubectl, NULL, NULL, err, "annotate", "configmap", name, "--overwrite", note, NULL);
}

static bool delete_kinds(const struct kubectl *kubectl, const char *kinds, const char *selector, struct error *err)
{
    return kubectl_run(kubectl, NULL, NULL, err, "delete", kinds, selector, "--wait=false", NULL);
}

/* Returns when `kubectl get` names none, or else fails with the names. */
static bool await_absence(const struct kubectl *kubectl, const char *kind, const char *which, struct error *err)
{
    for (double until_s = clock_now_s() + REMOVAL_S;; clock_sleep_s(POLL_S)) {
        AUTO_TEXT names = {0};
        if (!kubectl_run(kubectl, NULL, &names, err, "get", kind, which, "--ignore-not-found", "--output=name", NULL))
            return false;
        if (!names.length)
            return true;
        if (clock_now_s() > until_s)
            return FAIL(err, "%.*s is still being deleted after %g s", (int)strcspn(names.data, "\n"), names.data,
                        REMOVAL_S);
    }
}

bool kube_remove_run(const struct kubectl *kubectl, const char *name, int workload, struct error *err)
{
    AUTO_FREE char *selector = xformat("--selector=" RUN_LABEL "=%s", name);
    struct error first = {0}, next;
    /* What makes pods goes first. A user may lack the right to a kind that the run never had, and what the anchor owns
     * goes with it anyway. */
    for (int each = 0; workload_names[each]; each++) {
        const struct workload_kind *kind = &workload_kinds[each];
        AUTO_FREE char *kinds =
            xformat("%s%s%s", kind->resource, kind->others ? "," : "", kind->others ? kind->others : "");
        if ((workload == UNKNOWN || workload == each) && !delete_kinds(kubectl, kinds, selector, &next) &&
            !next.cause && !kubectl_found_none(&next))
            first = next;
    }
    if (*first.message)
        return FAIL(err, "%s", first.message);
    delete_kinds(kubectl, "secrets", selector, &next);
    delete_kinds(kubectl, "resourceclaimtemplates.resource.k8s.io", selector, &next);
    if (!delete_kinds(kubectl, "configmaps", selector, err))
        return false;
    bool gone = await_absence(kubectl, workload == WORKLOAD_STATEFULSET ? "pods,persistentvolumeclaims" : "pods",
                              selector, err);
    return gone || err->cause;
}

bool kube_ensure_namespace(const struct kubectl *kubectl, struct error *err)
{
    const char *name = kubectl->namespace_name;
    AUTO_JSON *found =
        kubectl_json(kubectl, NULL, err, "get", "namespace", name, "--ignore-not-found", "--output=json", NULL);
    /* A user who may not look at namespaces has been given one. */
    if (!found || (json_is_object(found) && !tree_at(found, "metadata.deletionTimestamp")))
        return found || err->cause;
    AUTO_JSON *wanted = kube_namespace(name);
    return (json_is_null(found) || await_absence(kubectl, "namespace", name, err)) &&
           (kubectl_run(kubectl, wanted, NULL, err, "create", "--filename=-", NULL) ||
            strstr(err->message, "AlreadyExists"));
}

static bool holds_nothing(const struct kubectl *kubectl)
{
    static const char by_itself[] = "^(serviceaccount/default|configmap/kube-root-ca\\.crt|"
                                    "(event|endpoints|endpointslice|controllerrevision|podmetrics)(\\.\\S+)?/.*)$";
    AUTO_TEXT kinds = {0}, objects = {0};
    AUTO(strings_free) string_list names = {0};
    struct error ignored;
    if (!kubectl_run(kubectl, NULL, &kinds, &ignored, "api-resources", "--namespaced", "--verbs=list", "--output=name",
                     NULL) ||
        !kinds.length)
        return false;
    text_truncate(&kinds, kinds.length - 1);
    for (char *end; (end = strchr(kinds.data, '\n'));)
        *end = ',';
    if (!kubectl_run(kubectl, NULL, &objects, &ignored, "get", kinds.data, "--output=name", NULL))
        return false;
    split(text_string(&objects), "\n", &names);
    EACH (name, &names)
        if (!regex_matches(by_itself, *name))
            return false;
    return true;
}

bool kube_remove_namespace(const struct kubectl *kubectl)
{
    const char *name = kubectl->namespace_name;
    struct error ignored;
    AUTO_JSON *found = kubectl_json(kubectl, NULL, &ignored, "get", "namespace", name, "--output=json", NULL);
    const json_t *labels = tree_at(found, "metadata.labels");
    /* One with more labels than Kubernetes' own and ours has been set up by somebody. */
    return streq(json_get_text(labels, "app.kubernetes.io/managed-by"), "shakedown") && json_object_size(labels) <= 2 &&
           holds_nothing(kubectl) &&
           kubectl_run(kubectl, NULL, NULL, &ignored, "delete", "namespace", name, "--wait=false", NULL) &&
           await_absence(kubectl, "namespace", name, &ignored);
}
