#include "checks/training/run_job.h"

#include <sodium.h>

#include "base/network.h"
#include "model/rails.h"
#include "python/job.h"
#include "sweep/job.h"

enum { BF16_CAPABILITY = 80, MOST_WORKERS_FOR_FILES = 12, MOST_WORKERS = 4 };

/* Each leaves about half of the GPU's memory free. */
static int64_t batch_size_for(enum network_model model, bool on_gpus, int size, int64_t memory_bytes)
{
    int64_t gib = memory_bytes / GIB;
    if (!on_gpus)
        return size == SIZE_FULL ? 2 : model == MODEL_RESNET50 ? 32 : 8;
    if (model == MODEL_RESNET50)
        return gib >= 30 ? 256 : gib >= 14 ? 128 : 32;
    return gib >= 70 ? 32 : gib >= 38 ? 16 : gib >= 20 ? 8 : gib >= 14 ? 4 : 2;
}

struct training_config training_config_choose(const struct lead *lead, enum network_model model,
                                              const int_list *members)
{
    const struct plan *plan = &lead->facts.request.plan;
    const struct training_plan *asked = &plan->training;
    bool on_gpus = lead->backend == BACKEND_NCCL;
    int64_t gpus = INT64_MAX, cpus = INT64_MAX, memory_bytes = INT64_MAX, capability = INT64_MAX;
    EACH (member, members) {
        const struct inventory *node = lead_usable_node(lead, (size_t)*member);
        gpus = MIN(gpus, (int64_t)node->gpus.count);
        cpus = MIN(cpus, node->cpus);
        EACH (gpu, &node->gpus) {
            memory_bytes = MIN(memory_bytes, gpu->memory_bytes);
            capability = MIN(capability, gpu->capability);
        }
    }
    struct training_config recipe = {
        model, asked->size, asked->precision, plan->ranks, asked->batch_size, asked->loader_workers, 1};
    if (on_gpus)
        recipe.ranks = recipe.ranks == UNKNOWN ? gpus : MIN(recipe.ranks, gpus);
    else if (recipe.ranks == UNKNOWN)
        recipe.ranks = members->count > 1 ? 1 : 2;
    if (recipe.size == UNKNOWN)
        recipe.size = on_gpus ? SIZE_FULL : SIZE_SMALL;
    if (recipe.precision == UNKNOWN)
        recipe.precision = !on_gpus ? PRECISION_FP32 : capability >= BF16_CAPABILITY ? PRECISION_BF16 : PRECISION_FP16;
    if (!on_gpus && recipe.precision == PRECISION_FP16)
        recipe.precision = PRECISION_BF16;
    if (recipe.batch_size == UNKNOWN)
        recipe.batch_size = batch_size_for(model, on_gpus, recipe.size, memory_bytes);
    int64_t own_cpus = MAX(cpus / MAX(recipe.ranks, 1), 1);
    /* A small model's step is shorter than a generated batch takes to come from another process. */
    int64_t most_workers = asked->data ? MOST_WORKERS_FOR_FILES : recipe.size == SIZE_FULL ? MOST_WORKERS : 0;
    if (recipe.loader_workers == UNKNOWN)
        recipe.loader_workers = MIN(MAX(own_cpus - 1, 1), most_workers);
    recipe.threads = recipe.size == SIZE_FULL ? MAX(own_cpus - recipe.loader_workers, 1) : 1;
    return recipe;
}

/* Gloo needs an address, which an InfiniBand or EFA device need not have. */
static const char *interface_of(const struct nic *nic)
{
    return !nic ? NULL : nic->kind == NIC_IP ? nic->name : nic->kind == NIC_ROCE && nic->subnet ? nic->interface : NULL;
}

/* For each member, the interfaces of the rails that all have, in one order and between commas. */
static void choose_interfaces(const struct lead *lead, const int64_t *members, size_t count, string_list *interfaces)
{
    AUTO_FREE nic_list *nics = xcalloc(count, sizeof *nics);
    AUTO_FREE struct text *names = xcalloc(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        member_nics(lead, (size_t)members[i], &nics[i]);
    rails_match(nics, count);
    for (size_t rail = 0; count > 1 && rail < nics->count; rail++) {
        size_t owners = 0;
        while (owners < count && interface_of(nics[owners].at[rail]))
            owners++;
        for (size_t i = 0; owners == count && i < count; i++)
            text_add_item(&names[i], ",", "%s", interface_of(nics[i].at[rail]));
    }
    for (size_t i = 0; i < count; i++) {
        const char *control = lead_usable_node(lead, (size_t)members[i])->control_interface;
        strings_add(interfaces, count == 1 ? "lo" : names[i].length ? names[i].data : control);
        text_free(&names[i]);
        list_free(&nics[i]);
    }
}

/* Where the first rank's store can be reached: wherever its agent can. */
static json_t *addresses_of(const struct member *first, size_t nodes)
{
    const json_t *targets = json_object_get(json_object_get(first->join, "place"), "at");
    json_t *addresses = nodes == 1 ? json_pack("[s]", "127.0.0.1") : json_array();
    for (size_t i = 0; nodes > 1 && i < json_array_size(targets); i++)
        json_array_append(addresses, json_array_get(json_array_get(targets, i), 0));
    return addresses;
}

static json_t *task_of(const struct lead *lead, const struct training *training, const struct training_config *recipe,
                       int64_t warmup_steps, const struct member *first)
{
    const struct plan *plan = &lead->facts.request.plan;
    struct ports ports = {0};
    struct error ignored; /* the plan was checked */
    if (training->nodes.count > 1)
        ports_parse(plan->ports, &ports, &ignored);
    AUTO_FREE char *checkpoint = xformat("shakedown-checkpoint.%08x", randombytes_random());
    return json_pack("{ss ss ss sI sI sI sI sI so so so so s[ii]}", "model", model_names[training->model], "size",
                     model_size_names[training->size], "precision", precision_names[training->precision], "batch_size",
                     (json_int_t)training->batch_size, "steps", (json_int_t)training->steps, "warmup_steps",
                     (json_int_t)warmup_steps, "loader_workers", (json_int_t)training->loader_workers, "threads",
                     (json_int_t)recipe->threads, "data", json_text(training->data), "checkpoints",
                     json_text(plan->training.checkpoints), "checkpoint",
                     json_text(training->baseline ? NULL : checkpoint), "addresses",
                     addresses_of(first, training->nodes.count), "ports", ports.first, ports.last);
}

void training_job_add(struct lead *lead, struct training_job *added, const struct training_config *recipe,
                      const int64_t *members, size_t count, bool baseline)
{
    const struct training_plan *plan = &lead->facts.request.plan.training;
    struct training *training = &added->training;
    bool on_gpus = lead->backend == BACKEND_NCCL;
    int64_t warmup_steps;
    shape_init(&training_shape, training);
    training->model = (int)recipe->model;
    training->size = recipe->size;
    training->precision = recipe->precision;
    training->baseline = baseline;
    training->batch_size = recipe->batch_size;
    training->loader_workers = recipe->loader_workers;
    training->data = xstrdup(plan->data);
    training_steps(plan, on_gpus, &warmup_steps, &training->steps);
    for (size_t i = 0; i < count; i++)
        strings_add(&training->nodes, lead->members.at[members[i]].node);

    added->reports = json_array();
    struct job *job = python_job_add(lead, task_of(lead, training, recipe, warmup_steps, &lead->members.at[*members]),
                                     added->reports);
    hold_nccl_to_nics(lead, (size_t)*members, &job->env);
    if (!on_gpus)
        choose_interfaces(lead, members, count, &added->interfaces);
    for (size_t i = 0; i < count; i++) {
        const struct inventory *node = lead_usable_node(lead, (size_t)members[i]);
        for (int64_t local = 0; local < recipe->ranks; local++) {
            struct training_rank *rank = PUSH(&training->ranks);
            shape_init(&training_rank_shape, rank);
            rank->rank = rank - training->ranks.at;
            rank->node = xstrdup(node->name);
            rank->device = on_gpus ? xstrdup(node->gpus.at[local].name) : NULL;
            *PUSH(&job->processes) = (struct process){.member = (size_t)members[i],
                                                      .first_gpu = local,
                                                      .nic = on_gpus ? NULL : added->interfaces.at[i],
                                                      .pci = on_gpus ? node->gpus.at[local].pci : NULL};
        }
    }
}

/* A rank's one report has its own figures, and those that are the same for all. */
static size_t read_reports(struct training *training, const json_t *reports)
{
    struct node_routes book = {0};
    size_t index, reported = 0;
    const json_t *report;
    struct error ignored; /* it does not count then */
    json_array_foreach (reports, index, report) {
        struct training_rank *rank = &training->ranks.at[json_get_int(report, "process")];
        struct route route;
        shape_init(&route_shape, &route);
        if (json_object_get(report, "route") &&
            shape_read(&route_shape, &route, json_object_get(report, "route"), &ignored))
            route_merge(node_routes_get(&book, rank->node), &route);
        shape_clear(&route_shape, &route);
        if (json_object_get(report, "weights") && !rank->weights)
            reported += shape_read(&training_rank_shape, rank, report, &ignored) &&
                        (rank->rank || shape_read(&training_shape, training, report, &ignored));
    }
    node_routes_close(&book, &training->routes);
    return reported;
}

bool training_job_record(struct lead *lead, struct training_job *job)
{
    struct training *training = &job->training;
    bool complete = training->complete = read_reports(training, job->reports) == training->ranks.count;
    python_job_stops(lead, job->reports, &training->stops);
    EACH (stop, &training->stops)
        if (stop->process >= 0)
            replace_string(&stop->device, training->ranks.at[stop->process].device);
    /* What an interruption cut short says nothing. */
    if (complete || !lead->stopping)
        lead_record(lead, fact_create(FACT_TRAINING, shape_write(&training_shape, training)));
    shape_clear(&training_shape, training);
    strings_free(&job->interfaces);
    json_decref(job->reports);
    return complete;
}
