/* From a check's wish for a sweep to its opening record and its job. */
#include <inttypes.h>
#include <string.h>

#include "model/sweep_support.h"
#include "sweep/job.h"
#include "sweep/worker/worker.h"

/* Until a worker sets its own deadline. */
static const double START_S = 120;

/* The devices as planned, so that a GPU can be named even if its worker never says a word. False if one is absent. */
static bool plan_devices(const struct lead *lead, const struct sweep_spec *order, struct sweep *sweep,
                         struct error *err)
{
    int64_t each = order->options.threads * order->options.gpus;
    AUTO_JSON *seen = json_object();
    EACH (process, &order->processes) {
        const struct inventory *node = lead_usable_node(lead, process->member);
        if (!json_object_get(seen, node->name))
            strings_add(&sweep->nodes, node->name);
        json_object_set_new(seen, node->name, json_true());
        if (lead->backend == BACKEND_NCCL && process->first_gpu + each > (int64_t)node->gpus.count)
            return FAIL_AS(err, "too-many-ranks", "the ranks need at least %" PRId64 " GPUs on %s, and CUDA shows %zu",
                           process->first_gpu + each, node->name, node->gpus.count);
        for (int64_t ordinal = process->first_gpu; lead->backend == BACKEND_NCCL && ordinal < process->first_gpu + each;
             ordinal++) {
            const struct gpu *gpu = &node->gpus.at[ordinal];
            int64_t rank = (int64_t)sweep->devices.count;
            *PUSH(&sweep->devices) = (struct device){.rank = rank,
                                                     .group = sweep_group(&order->options, rank / each),
                                                     .pid = UNKNOWN,
                                                     .node = xstrdup(node->name),
                                                     .ordinal = ordinal,
                                                     .name = xstrdup(gpu->name),
                                                     .pci = xstrdup(gpu->pci),
                                                     .model = xstrdup(gpu->model)};
        }
    }
    return true;
}

static json_t *task_of(const struct lead *lead, const struct sweep_spec *order, int64_t id)
{
    struct sweep_task task = {.id = id,
                              .collective = (int)order->collective,
                              .backend = (int)lead->backend,
                              .options = order->options,
                              .use_busy_gpus = lead->facts.request.plan.use_busy_gpus};
    for (int type = 0; type < TYPE_ALL; type++) {
        bool wanted = order->options.type == TYPE_ALL || order->options.type == type;
        EACH (process, &order->processes)
            wanted =
                wanted && node_has_type(lead_usable_node(lead, process->member), lead->backend, (enum datatype)type);
        if (wanted)
            choices_add(&task.types, type);
    }
    json_t *description = json_pack("{so}", "sweep", shape_write(&sweep_task_shape, &task));
    list_free(&task.types);
    return description;
}

void hold_nccl_to_nics(const struct lead *lead, size_t member, string_list *env)
{
    AUTO(list_free) nic_list nics = {0};
    AUTO_TEXT names = {0};
    member_nics(lead, member, &nics);
    if (!lead->facts.request.plan.nics.count || !nics.count || lead->backend != BACKEND_NCCL)
        return;
    EACH (nic, &nics)
        text_add(&names, "%s%s", names.length ? "," : "=", (*nic)->name);
    const char *variable = nics.at[0]->kind == NIC_IP ? "NCCL_SOCKET_IFNAME" : "NCCL_IB_HCA";
    if (!variable_get(env, variable))
        variable_set(env, variable, names.data);
}

static void add_job(struct lead *lead, const struct sweep_spec *order, const struct sweep *sweep)
{
    struct job *job = jobs_add(lead, NULL, "starting", START_S);
    job->sweep = sweep->id;
    hold_nccl_to_nics(lead, order->processes.at->member, &job->env);
    for (const char *const *setting = order->env; setting && *setting; setting++) {
        AUTO_FREE char *name = xstrndup(*setting, strcspn(*setting, "="));
        variable_set(&job->env, name, *setting + strlen(name) + 1);
    }
    if (order->external && lead->backend == BACKEND_NCCL && !variable_get(&job->env, "NCCL_DEBUG"))
        variable_set(&job->env, "NCCL_DEBUG", "INFO");
    job->task = order->external ? external_task(lead, sweep, &job->env) : task_of(lead, order, sweep->id);
    EACH (process, &order->processes)
        if (!order->external || process == order->processes.at || process[-1].member != process->member)
            *PUSH(&job->processes) = *process;
}

int64_t sweep_job_add(struct lead *lead, struct sweep_spec *order)
{
    struct sweep sweep;
    shape_init(&sweep_shape, &sweep);
    int64_t id = (int64_t)lead->facts.sweeps.count, processes = (int64_t)order->processes.count;
    sweep.locates = order->locates;
    sweep.check = xstrdup(order->check);
    sweep.program = order->external ? external_program(&lead->facts.request.plan, order->collective)
                                    : xstrdup("shakedown " SHAKEDOWN_VERSION);
    sweep.external = order->external;
    sweep.transport = order->transport;
    sweep.collective = (int)order->collective;
    sweep.backend = (int)lead->backend;
    sweep.ranks = processes * order->options.threads * order->options.gpus;
    sweep.options = order->options;
    if (order->external)
        sweep.options.pace_s = NAN;

    struct error err;
    bool possible = plan_devices(lead, order, &sweep, &err);
    sweep.node_count = (int64_t)sweep.nodes.count;
    if (possible && !ranks_support(processes, order->collective, &order->options, &err)) {
        err.cause = "call-refused";
        possible = false;
    }
    if (!possible)
        *PUSH(&sweep.stops) = (struct worker_stop){
            STOP_FAILED,         UNKNOWN, xstrdup(sweep.nodes.at[sweep.nodes.count - 1]), NULL, xstrdup(err.cause),
            xstrdup(err.message)};
    lead_record(lead, fact_of_sweep(FACT_SWEEP, id, shape_write(&sweep_shape, &sweep)));
    shape_clear(&sweep_shape, &sweep);

    if (possible)
        add_job(lead, order, &lead->facts.sweeps.at[id]);
    list_free(&order->processes);
    return id;
}

bool skip_for_one_rank(struct lead *lead)
{
    struct sweep_spec order = {0};
    if (lead->facts.request.nodes.count == 1 && lead->members.count && lead_usable_node(lead, 0))
        sweep_spec_place(lead, &order, &(int64_t){0}, 1);
    if (order.processes.count == 1)
        lead->skipped = "it needs two ranks or more";
    list_free(&order.processes);
    return lead->skipped != NULL;
}
