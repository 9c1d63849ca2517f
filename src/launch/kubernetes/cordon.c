/* Draining a faulty node in Kubernetes, which cordons it. */
#include <stdlib.h>

#include "base/shell.h"
#include "launch/kubernetes/kubernetes.h"

struct cluster {
    struct kubectl kubectl;
    struct set nodes, cordoned;
};

/* This command is printed, so it says plain `kubectl`: the operator's own --kubectl may contain a token. */
static void command_words(const struct kubernetes_plan *access, const char *node, const char *reason,
                          string_list *words)
{
    words_add(words, "kubectl", reason ? "cordon" : "uncordon", node, NULL);
    words_add_option(words, "--context", access->context);
}

static void close_cluster(void *opened)
{
    struct cluster *cluster = opened;
    kubectl_close(&cluster->kubectl);
    set_free(&cluster->nodes);
    set_free(&cluster->cordoned);
    free(cluster);
}

static void *open_cluster(const struct kubernetes_plan *access, struct error *err)
{
    struct cluster *cluster = xcalloc(1, sizeof *cluster);
    AUTO_JSON *nodes =
        kubectl_open(&cluster->kubectl, access, err) ? kubectl_list(&cluster->kubectl, "nodes", NULL, err) : NULL;
    if (!nodes) {
        close_cluster(cluster);
        return NULL;
    }
    json_t *node;
    EACH_JSON (node, nodes) {
        set_add(&cluster->nodes, tree_text(node, "metadata.name"));
        if (json_is_true(tree_at(node, "spec.unschedulable")))
            set_add(&cluster->cordoned, tree_text(node, "metadata.name"));
    }
    return cluster;
}

static char *why_skip(const void *opened, const char *node)
{
    const struct cluster *cluster = opened;
    if (!set_has(&cluster->nodes, node))
        return xstrdup("Kubernetes has no node of that name");
    return set_has(&cluster->cordoned, node) ? xstrdup("it is already cordoned") : NULL;
}

static bool cordon(const void *opened, const char *node, const char *reason, struct error *err)
{
    const struct cluster *cluster = opened;
    return kubectl_run(&cluster->kubectl, NULL, NULL, err, "cordon", node, NULL);
}

const struct drain_ops kube_drain_ops = {
    .command_words = command_words,
    .open = open_cluster,
    .why_skip = why_skip,
    .drain = cordon,
    .close = close_cluster,
};
