#include "sweep/worker/nccl_tests.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/program.h"
#include "node/gpu_users.h"
#include "parse/logs/logs.h"

static bool gpus_are_idle(const json_t *addresses, struct error *err)
{
    for (size_t i = 0; i < json_array_size(addresses); i++) {
        const char *pci = json_string_value(json_array_get(addresses, i));
        if (pci && !gpu_is_idle(pci, err))
            return FAIL_IN(err, "the GPU at %s", pci);
    }
    return true;
}

/* The lead's record has the nodes by the operator's names for them, and the GPUs by nvidia-smi's. */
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

static bool is_as_ordered(const sweep_list *sweeps, const json_t *task, struct error *err)
{
    int64_t ranks = json_get_int(task, "ranks"), nodes = json_get_int(task, "nodes");
    const struct sweep *sweep = sweeps->at;
    if (sweeps->count > 1 || (sweep->ranks > 0 && sweep->ranks != ranks))
        return FAIL_AS(err, "ranks-not-joined", "it printed %zu table%s of %" PRId64 " rank%s, not one of %" PRId64,
                       sweeps->count, plural((int64_t)sweeps->count), sweep->ranks, plural(sweep->ranks), ranks);
    if (sweep->node_count > 0 && sweep->node_count != nodes)
        return FAIL_AS(err, "launch-failed", "its launcher put the ranks on %" PRId64 " node%s, not on %" PRId64,
                       sweep->node_count, plural(sweep->node_count), nodes);
    return true;
}

/* The agent may be a rank of mpirun's or a task of srun's. A program that inherited that would wait for the other
 * agents to join it, and mpirun would refuse to start. Of Slurm's variables, srun needs only the job and the cluster.
 */
static void leave_the_agents_job(const json_t *task)
{
    static const char *const for_srun[] = {"SLURM_JOB_ID", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", NULL};
    bool under_mpirun = getenv("OMPI_COMM_WORLD_SIZE") != NULL, launches = json_get_int(task, "nodes") > 1;
    AUTO(strings_free) string_list names = {0};
    for (char **variable = environ; *variable; variable++)
        *PUSH(&names) = xstrndup(*variable, strcspn(*variable, "="));
    EACH (name, &names) {
        bool of_mpi = starts_with(*name, "OMPI_") || starts_with(*name, "PMIX_") || starts_with(*name, "PMI_");
        bool inherited = of_mpi ? under_mpirun || !strstr(*name, "_MCA_")
                                : starts_with(*name, "SLURM_") && !(launches && name_index(for_srun, *name) >= 0);
        if (inherited && !json_object_get(json_object_get(task, "kept"), *name))
            unsetenv(*name);
    }
}

/* What a launcher says as we end it is no cause. */
static void forget_stops(struct sweep *sweep)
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

static bool run_program(const json_t *task, const char *node, const struct task_events *events, struct error *err)
{
    AUTO_PROGRAM program = {.echo = true, .silence_s = json_number_value(json_object_get(task, "silence_s"))};
    const json_t *words = json_object_get(task, "words");
    for (size_t i = 0; i < json_array_size(words); i++)
        strings_add(&program.words, json_string_value(json_array_get(words, i)));
    leave_the_agents_job(task);
    struct error ending;
    bool ended_well = program_run(&program, &ending);

    AUTO_LINES lines = {0};
    /* The lead reads the errors, from the same lines. */
    static const struct catalog no_signs;
    AUTO_LOGS logs;
    bool foreign;
    logs_init(&logs, &no_signs);
    AUTO_FREE char *source = xformat("the output of %s", json_get_text(task, "program"));
    if (!lines_open_string(&lines, source, text_string(&program.output), 1 << 20, err) ||
        !logs_read(&logs, &lines, &foreign, err) || !logs.sweeps.count)
        return FAIL_AS(err, "launch-failed", "%s", ended_well ? "it printed no table" : ending.message);
    const sweep_list sweeps = logs.sweeps;
    if (!is_as_ordered(&sweeps, task, err))
        return false;
    if (program.timed_out)
        forget_stops(sweeps.at);
    EACH (stop, &sweeps.at->stops)
        if (json_get_int(task, "nodes") == 1)
            replace_string(&stop->node, node);
    events->on_fact(events->owner, fact_of_sweep(FACT_SWEEP, json_get_int(task, "id"), measured_fields(sweeps.at)));
    if (ended_well || sweeps.at->stops.count || sweeps.at->out_of_bounds > 0)
        return true;
    /* The error may be any node's, so it is reported as a witness's would be, which names none. */
    return FAIL_AS(err, program.timed_out ? "rank-hung" : "peer-lost", "%s", ending.message);
}

void external_task_run(const json_t *task, struct bootstrap *bootstrap, const struct task_events *events)
{
    struct error err;
    bool ready = gpus_are_idle(json_object_get(json_object_get(task, "gpus"), bootstrap->node), &err) &&
                 bootstrap_barrier(bootstrap, &err);
    bootstrap->announce(bootstrap, "running nccl-tests", 0);
    if (!ready || (bootstrap->process == 0 && !run_program(task, bootstrap->node, events, &err)) ||
        !bootstrap_barrier(bootstrap, &err))
        events->on_failure(events->owner, &err, NULL);
}

static bool work(struct task_context *context, const json_t *task, struct error *err)
{
    external_task_run(task, context->bootstrap, &context->events);
    return true;
}

const struct task_type external_task_type = {"external", .work = work, .runs_collectives = true};
