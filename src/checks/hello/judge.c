/* Whether a node answered, and has the GPUs and libraries that it should. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "checks/hello/check.h"
#include "judge/expected_hardware.h"
#include "judge/findings.h"

static const char *detail_of(const struct problem *problem)
{
    return problem->detail ? problem->detail : "no detail was recorded";
}

static int64_t gpus_shown(const struct inventory *node)
{
    return (int64_t)node->gpus.count;
}

static char *unseen_addresses(const struct inventory *node)
{
    struct text unseen = {0};
    EACH (address, &node->pci_gpus) {
        bool seen = false;
        EACH (gpu, &node->gpus)
            seen |= streq(gpu->pci, *address);
        if (!seen)
            text_add_item(&unseen, ", ", "%s", *address);
    }
    return text_take(&unseen);
}

/* Slurm sets CUDA_VISIBLE_DEVICES for every job, and a list of all the GPUs hides none. */
static bool hides_gpus(const struct inventory *node)
{
    size_t listed = 1;
    for (const char *c = node->gpus_limited_by; c && *c; c++)
        listed += *c == ',';
    return node->gpus_limited_by && (listed < node->pci_gpus.count || listed == 1);
}

/* How many GPUs of a node the operator's own flags or plan choose, or UNKNOWN. */
static int64_t gpus_chosen(const struct plan *plan)
{
    const char *list = variable_get(&plan->env, "CUDA_VISIBLE_DEVICES");
    const char *of_pod = variable_get(&plan->kubernetes.devices, "nvidia.com/gpu");
    AUTO(strings_free) string_list entries = {0};
    int64_t count;
    list = list ? list : variable_get(&plan->env, "NVIDIA_VISIBLE_DEVICES");
    if (list && !streq(list, "all")) {
        split(list, ",", &entries);
        return (int64_t)entries.count;
    }
    return of_pod && parse_int(of_pod, &count) ? count : plan->slurm.gpus > 0 ? plan->slurm.gpus : UNKNOWN;
}

/* A container that asks for all GPUs is not given one that has failed, so the others are not known to work. */
static void find_confinement(struct judge *judge, const struct inventory *node)
{
    struct finding *finding = finding_add(judge, "gpus-hidden", node->name, NULL,
                                          "this container or job was given %" PRId64 " of the %zu GPUs on the PCI bus",
                                          node->gpu_files, node->pci_gpus.count);
    replace_string(&finding->fix,
                   "Give it all the GPUs. If you did, run `nvidia-smi` on the host to see which it lacks.");
}

/* CUDA then shows parts of GPUs, or none, so its count says nothing. The bus still does. */
static void judge_mig(struct judge *judge, const struct inventory *node)
{
    int64_t ordered = node_machine(judge->facts, judge->catalog, node).gpus;
    AUTO(strings_free) string_list all = {0};
    AUTO_TEXT addresses = {0};
    inventory_gpu_addresses(node, &all);
    EACH (address, &node->mig_gpus)
        text_add_item(&addresses, ", ", "%s", *address);
    finding_add(judge, "mig-enabled", node->name, NULL, "MIG is on for %zu of its %zu GPUs (PCI %s)",
                node->mig_gpus.count, all.count, addresses.data);
    if (node->pci_gpus.count && (int64_t)node->pci_gpus.count < ordered)
        finding_add(judge, "gpu-missing", node->name, NULL, "%" PRId64 " GPUs are expected, and the PCI bus has %zu",
                    ordered, node->pci_gpus.count);
}

/* What the nodes have between them. */
struct peers {
    int64_t usual_gpus;
    json_t *most_gpus; /* by model */
};

static const char *model_of(const struct inventory *node)
{
    return node->gpus.count && node->gpus.at->model ? node->gpus.at->model : "";
}

/* The node has as many GPUs as are due, and may still have lost one. Only the order or the operator can say. */
static void judge_doubtful_count(struct judge *judge, const struct inventory *node, int64_t ordered,
                                 const struct peers *peers)
{
    int64_t shown = gpus_shown(node), most = json_get_int(peers->most_gpus, model_of(node));
    AUTO_FREE char *unseen = unseen_addresses(node);
    struct finding *finding = NULL;
    if (shown < (int64_t)node->pci_gpus.count && !hides_gpus(node) && node->gpu_files != shown)
        finding =
            finding_add(judge, "gpu-missing", node->name, NULL,
                        "the PCI bus has %zu GPUs and CUDA shows %" PRId64 ", though nothing hides any. It lacks %s",
                        node->pci_gpus.count, shown, unseen);
    else if (ordered == UNKNOWN && shown < most)
        finding = finding_add(judge, "gpu-missing", node->name, NULL,
                              "it has %" PRId64 " GPUs and another node has %" PRId64
                              " of that model, and the plan does not say how many were ordered",
                              shown, most);
    if (finding)
        finding->status = STATUS_INCOMPLETE;
}

static void judge_gpu_count(struct judge *judge, const struct inventory *node, const struct peers *peers)
{
    int64_t ordered = node_machine(judge->facts, judge->catalog, node).gpus;
    int64_t chosen = gpus_chosen(&judge->facts->request.plan);
    int64_t shown = gpus_shown(node), usual = peers->usual_gpus;
    int64_t on_bus = (int64_t)node->pci_gpus.count;
    AUTO_FREE char *unseen = unseen_addresses(node);
    bool is_run = judge->facts->request.command == COMMAND_RUN;
    /* bench measures the GPUs that it is given, and only an order makes it count them. */
    if (shown >= (ordered != UNKNOWN ? ordered : is_run ? MAX(on_bus, usual) : 0)) {
        if (is_run)
            judge_doubtful_count(judge, node, ordered, peers);
        return;
    }
    bool as_chosen = ordered == UNKNOWN && chosen != UNKNOWN && shown >= MAX(chosen, usual);
    if (hides_gpus(node) && on_bus >= ordered && on_bus > shown)
        finding_add(judge, "gpus-hidden", node->name, NULL,
                    "%s leaves %" PRId64 " of the %" PRId64 " GPUs on the PCI bus", node->gpus_limited_by, shown,
                    on_bus)
            ->status = as_chosen ? STATUS_WARN : STATUS_INCOMPLETE;
    else if (node->gpu_files == shown && on_bus >= ordered && on_bus > shown)
        find_confinement(judge, node);
    else if (ordered != UNKNOWN)
        finding_add(judge, "gpu-missing", node->name, NULL,
                    "%" PRId64 " GPUs are expected; CUDA shows %" PRId64 " and the PCI bus has %" PRId64 "%s%s",
                    ordered, shown, on_bus, *unseen ? ". CUDA lacks " : "", unseen);
    else if (shown >= on_bus)
        finding_add(judge, "gpu-missing", node->name, NULL, "most nodes have %" PRId64 " GPUs, and it has %" PRId64,
                    usual, shown);
    else
        finding_add(judge, "gpu-missing", node->name, NULL,
                    "the PCI bus has %" PRId64 " GPUs and CUDA shows %" PRId64 ". It lacks %s", on_bus, shown, unseen);
}

static void judge_gpu_models(struct judge *judge, const struct inventory *node)
{
    AUTO_FREE char *ordered = NULL;
    size_t wrong = 0;
    const struct gpu *example = NULL;
    EACH (gpu, &node->gpus) {
        AUTO_FREE char *instead = gpu->model ? gpu_ordered_instead(judge->facts, judge->catalog, gpu->model) : NULL;
        if (instead) {
            replace_string(&ordered, instead);
            example = gpu;
            wrong++;
        }
    }
    if (example)
        finding_add(judge, "gpu-model-wrong", node->name, wrong == 1 ? example->name : NULL, "it has %zu x %s, and %s",
                    wrong, example->model, ordered);
}

static void judge_driver(struct judge *judge, const struct inventory *node)
{
    const struct problem *problem = &node->cuda_problem;
    size_t on_bus = node->pci_gpus.count;
    bool hidden = streq(problem->cause, "gpu-missing") && hides_gpus(node) && on_bus;
    if (hidden)
        finding_add(judge, "gpus-hidden", node->name, NULL, "%s leaves none of the %zu GPUs on the PCI bus",
                    node->gpus_limited_by, on_bus);
    else if (on_bus)
        finding_add(judge, problem->cause, node->name, NULL, "the PCI bus has %zu NVIDIA GPU%s, but %s", on_bus,
                    plural((int64_t)on_bus), detail_of(problem));
    else
        finding_add(judge, problem->cause, node->name, NULL, "GPUs are expected, but the PCI bus shows none, and %s",
                    detail_of(problem));
}

/* With `--backend host`, the operator has asked to test everything but the accelerators. */
static void judge_other_accelerators(struct judge *judge, const struct inventory *node)
{
    const struct request *request = &judge->facts->request;
    size_t count = node->other_accelerators.count;
    AUTO_TEXT devices = {0};
    EACH (accelerator, &node->other_accelerators)
        text_add_item(&devices, ", ", "%s at %s", accelerator->id, accelerator->pci);
    if (!count || (request->command != COMMAND_RUN && request->plan.backend == BACKEND_HOST))
        return;
    finding_add(judge, "accelerator-untested", node->name, NULL,
                "the PCI bus has %zu accelerator%s that shakedown can't test: %.600s", count, plural((int64_t)count),
                devices.data)
        ->status =
        request->plan.backend == BACKEND_HOST || request->command != COMMAND_RUN ? STATUS_WARN : STATUS_INCOMPLETE;
}

/* Whether the GPUs that the plan expects may be another maker's, which need no CUDA. */
static bool may_have_ordered_gpus(const struct judge *judge, const struct inventory *node)
{
    struct machine order = node_machine(judge->facts, judge->catalog, node);
    return node->other_accelerators.count && !node->pci_gpus.count &&
           (int64_t)node->other_accelerators.count >= order.gpus && !catalog_gpu(judge->catalog, order.gpu);
}

/* A sweep between nodes shows by itself whether NCCL found the fabric, and one node has no need of it. */
static void judge_profile(struct judge *judge, const struct inventory *node)
{
    const struct request *request = &judge->facts->request;
    struct finding *finding =
        finding_add(judge, node->profile_problem.cause, node->name, NULL, "%s", detail_of(&node->profile_problem));
    if (request->command == COMMAND_RUN && !choices_have(&request->plan.checks, check_with(CHECK_WHOLE_CLUSTER)) &&
        (judge->facts->nodes.count > 1 || request_only_examines(request)))
        finding->status = MAX(finding->status, STATUS_INCOMPLETE);
}

static void judge_node(struct judge *judge, const struct inventory *node, enum backend_kind backend,
                       const struct peers *peers)
{
    judge_other_accelerators(judge, node);
    if (node->probe_problem.cause) {
        finding_add(judge, node->probe_problem.cause, node->name, NULL, "%s", detail_of(&node->probe_problem));
        return;
    }
    if (!node->probed)
        return; /* an incident or the end record says why */
    if (node->fabric_problem.cause && backend == BACKEND_HOST)
        finding_add(judge, node->fabric_problem.cause, node->name, NULL, "%s", detail_of(&node->fabric_problem));
    const struct machine *order = &judge->facts->request.plan.expect.machine;
    if (backend == BACKEND_HOST) {
        if (order->gpus > 0 || order->gpu)
            finding_add(judge, "coverage-short", node->name, NULL,
                        "the plan expects GPUs, and the host back end tests none");
        return;
    }
    if (node->profile_problem.cause)
        judge_profile(judge, node);
    if (node->mig_gpus.count && (!node->cuda_problem.cause || streq(node->cuda_problem.cause, "gpu-missing"))) {
        judge_mig(judge, node);
        return;
    }
    if (node->cuda_problem.cause) {
        if (!may_have_ordered_gpus(judge, node))
            judge_driver(judge, node);
        return;
    }
    if (node->nccl_problem.cause)
        finding_add(judge, node->nccl_problem.cause, node->name, NULL, "%s", detail_of(&node->nccl_problem));
    judge_gpu_count(judge, node, peers);
    judge_gpu_models(judge, node);
}

void judge_nodes(struct judge *judge)
{
    enum backend_kind backend = facts_backend(judge->facts);
    AUTO_JSON *most_gpus = json_object();
    struct peers peers = {judge_usual_count(judge, gpus_shown), most_gpus};
    EACH (node, &judge->facts->nodes)
        if (gpus_shown(node) > json_get_int(most_gpus, model_of(node)))
            json_object_set_new_nocheck(most_gpus, model_of(node), json_integer(gpus_shown(node)));
    EACH (node, &judge->facts->nodes)
        judge_node(judge, node, backend, &peers);
}
