#include "sweep/worker/nccl_tests.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/program.h"
#include "node/gpu_users.h"
#include "parse/logs/logs.h"

static const struct shape node_gpus_shape = {
    .size = sizeof(struct node_gpus),
    .fields = SHAPE_FIELDS(FIELD(struct node_gpus, node, TEXT), FIELD(struct node_gpus, pci, TEXT, .list = true)),
};

#define TASK(...) FIELD(struct nccl_tests_task, __VA_ARGS__)
const struct shape nccl_tests_task_shape = {
    .size = sizeof(struct nccl_tests_task),
    .fields = SHAPE_FIELDS(TASK(id, INT, .must_be_known = true), TASK(program, TEXT, .must_be_known = true),
                           TASK(command, TEXT, .list = true), TASK(ranks, INT, .must_be_known = true),
                           TASK(nodes, INT, .must_be_known = true), TASK(silence_s, REAL),
                           TASK(idle_gpus, RECORD, .list = true, .shape = &node_gpus_shape),
                           TASK(plan_variables, TEXT, .list = true)),
};

static bool gpus_are_idle(const struct nccl_tests_task *task, const char *node, struct error *err)
{
    EACH (gpus, &task->idle_gpus)
        EACH (pci, &gpus->pci)
            if (streq(gpus->node, node) && !gpu_is_idle(*pci, err))
                return FAIL_IN(err, "the GPU at %s", *pci);
    return true;
}

/* Leaves out the nodes and the GPUs. The lead's record has them, under the operator's and nvidia-smi's names. */
static json_t *measured_fields(const struct sweep *sweep)
{
    static const char *const keys[] = {"library",  "complete", "out_of_bounds", "avg_busbw_gbs", "memory_limit_bytes",
                                       "settings", "rows",     "stops",         "routes",        "algorithm"};
    AUTO_JSON *all = shape_write(&sweep_shape, sweep);
    json_t *fields = json_object();
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_set(fields, keys[i], json_object_get(all, keys[i]));
    return fields;
}

static bool table_matches_task(const sweep_list *sweeps, const struct nccl_tests_task *task, struct error *err)
{
    int64_t ranks = task->ranks, nodes = task->nodes;
    const struct sweep *sweep = sweeps->at;
    if (sweeps->count > 1 || (sweep->ranks > 0 && sweep->ranks != ranks))
        return FAIL_AS(err, "ranks-not-joined",
                       "nccl-tests printed %zu table%s of %" PRId64 " rank%s, not one table of %" PRId64 " ranks",
                       sweeps->count, plural((int64_t)sweeps->count), sweep->ranks, plural(sweep->ranks), ranks);
    if (sweep->node_count > 0 && sweep->node_count != nodes)
        return FAIL_AS(err, "launch-failed",
                       "the launcher of nccl-tests put the ranks on %" PRId64 " node%s, not on %" PRId64,
                       sweep->node_count, plural(sweep->node_count), nodes);
    return true;
}

/* The agent may be a rank of mpirun or a task of srun. A program that inherited their variables would wait for the
 * other agents to join it, and mpirun would refuse to start. Of Slurm's variables, srun needs only those that name the
 * job and the cluster. */
static void unset_launcher_variables(const struct nccl_tests_task *task)
{
    static const char *const for_srun[] = {"SLURM_JOB_ID", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", NULL};
    bool under_mpirun = getenv("OMPI_COMM_WORLD_SIZE") != NULL, launches = task->nodes > 1;
    AUTO(strings_free) string_list names = {0};
    for (char **variable = environ; *variable; variable++)
        *PUSH(&names) = xstrndup(*variable, strcspn(*variable, "="));
    EACH (name, &names) {
        bool of_mpi = starts_with(*name, "OMPI_") || starts_with(*name, "PMIX_") || starts_with(*name, "PMI_");
        bool inherited = of_mpi ? under_mpirun || !strstr(*name, "_MCA_")
                                : starts_with(*name, "SLURM_") && !(launches && name_index(for_srun, *name) >= 0);
        if (inherited && !strings_have(&task->plan_variables, *name))
            unsetenv(*name);
    }
}

/* After a timeout we kill the launcher, and it then reports killed ranks. Those messages are not the cause. */
static void drop_stops_caused_by_timeout(struct sweep *sweep)
{
    size_t kept = 0;
    EACH (stop, &sweep->stops) {
        if (streq(stop->cause, "interrupted") || streq(stop->cause, "rank-crashed"))
            shape_clear(&stop_shape, stop);
        else
            sweep->stops.at[kept++] = *stop;
    }
    sweep->stops.count = kept;
}

static bool run_program(const struct nccl_tests_task *task, const char *node, const struct task_events *events,
                        struct error *err)
{
    AUTO_PROGRAM program = {.echo = true, .silence_s = task->silence_s};
    EACH (word, &task->command)
        strings_add(&program.words, *word);
    unset_launcher_variables(task);
    struct error ending;
    bool ended_well = program_run(&program, &ending);

    AUTO_LINES lines = {0};
    /* No log rules are needed here, because the lead looks for errors in the same lines. */
    static const struct catalog no_log_rules;
    AUTO_LOGS logs;
    bool foreign;
    logs_init(&logs, &no_log_rules);
    AUTO_FREE char *source = xformat("the output of %s", task->program);
    if (!lines_open_string(&lines, source, text_string(&program.output), 1 << 20, err) ||
        !logs_read(&logs, &lines, &foreign, err) || !logs.sweeps.count)
        return FAIL_AS(err, "launch-failed", "%s", ended_well ? "nccl-tests printed no table" : ending.message);
    const sweep_list sweeps = logs.sweeps;
    if (!table_matches_task(&sweeps, task, err))
        return false;
    if (program.timed_out)
        drop_stops_caused_by_timeout(sweeps.at);
    EACH (stop, &sweeps.at->stops)
        if (task->nodes == 1)
            replace_string(&stop->node, node);
    events->on_fact(events->owner, fact_of_sweep(FACT_SWEEP, task->id, measured_fields(sweeps.at)));
    if (ended_well || sweeps.at->stops.count || sweeps.at->out_of_bounds > 0)
        return true;
    /* The error may come from any node, so use a cause that does not blame this one. */
    return FAIL_AS(err, program.timed_out ? "rank-hung" : "peer-lost", "%s", ending.message);
}

static void run_task(const struct nccl_tests_task *task, struct bootstrap *bootstrap, const struct task_events *events)
{
    struct error err;
    bool ready = gpus_are_idle(task, bootstrap->node, &err) && bootstrap_barrier(bootstrap, &err);
    bootstrap->announce(bootstrap, "running nccl-tests", 0);
    if (!ready || (bootstrap->process == 0 && !run_program(task, bootstrap->node, events, &err)) ||
        !bootstrap_barrier(bootstrap, &err))
        events->on_failure(events->owner, &err, NULL);
}

static bool work(struct task_context *context, const json_t *description, struct error *err)
{
    struct nccl_tests_task task;
    shape_init(&nccl_tests_task_shape, &task);
    bool read = shape_read(&nccl_tests_task_shape, &task, description, err);
    if (read)
        run_task(&task, context->bootstrap, &context->events);
    shape_clear(&nccl_tests_task_shape, &task);
    return read;
}

const struct task_type nccl_tests_task_type = {"nccl_tests", .work = work, .runs_collectives = true};
