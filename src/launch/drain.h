/* Taking the nodes that a run found faulty out of service: a drain in Slurm, a cordon in Kubernetes. */
#pragma once

#include "model/result.h"

/* What a launcher provides for that. `access` says how to reach a Kubernetes cluster; other schedulers ignore it. */
struct drain_ops {
    /* Optional. Checks before the run that --drain can work from this machine. */
    bool (*check)(struct error *err);
    /* Appends the command for the operator to drain the node or, with a NULL reason, to undo the drain. */
    void (*command_words)(const struct kubernetes_plan *access, const char *node, const char *reason,
                          string_list *words);
    /* Reads the state of all nodes, for the three below. NULL with an error. */
    void *(*open)(const struct kubernetes_plan *access, struct error *err);
    /* Why the node must be left as it is, for the caller to free. NULL if it is in service. */
    char *(*why_skip)(const void *cluster, const char *node);
    bool (*drain)(const void *cluster, const char *node, const char *reason, struct error *err);
    void (*close)(void *cluster);
};

/* Whether the run has a scheduler to drain nodes in: its launcher's, or the one that --drain implies. */
bool drain_applies(const struct request *request);
/* False if the request has --drain and that cannot work from this machine. */
bool drain_check(const struct request *request, struct error *err);
/* Fills the result's `drains`. With `act` it drains the nodes; otherwise it only gives the commands. */
void drain_faulty_nodes(struct result *result, const struct kubernetes_plan *access, bool act);
