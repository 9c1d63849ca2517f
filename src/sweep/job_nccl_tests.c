/* Builds the command line and the task for a sweep by the user's own nccl-tests. */
#include "sweep/job_nccl_tests.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/shell.h"
#include "sweep/job.h"
#include "sweep/worker/nccl_tests.h"

/* nccl-tests prints nothing while NCCL starts, and while it warms up at every size. */
static const double QUIET_START_S = 120;

char *nccl_tests_program(const struct plan *plan, enum collective collective)
{
    return xformat("%s/%s_perf", plan->nccl_tests.folder, collective_names[collective]);
}

/* Replaces each {name} with its value. `values` is a list of NAME=VALUE. */
static char *fill_in(const char *word, const string_list *values)
{
    struct text filled = {0};
    while (*word) {
        size_t length = strcspn(word, "}");
        AUTO_FREE char *name = *word == '{' && word[length] ? xstrndup(word + 1, length - 1) : NULL;
        const char *value = name ? variable_get(values, name) : NULL;
        text_add_bytes(&filled, value ? value : word, value ? strlen(value) : 1);
        word += value ? length + 1 : 1;
    }
    return text_take(&filled);
}

static void add_launcher(const struct lead *lead, const struct sweep *sweep, const string_list *env, string_list *words)
{
    static const char srun[] = "srun --overlap --mpi=pmix --kill-on-bad-exit --cpu-bind=none --nodes={nodes} "
                               "--nodelist={hosts} --ntasks={ranks} --ntasks-per-node={gpus}";
    static const char mpirun[] = "mpirun --allow-run-as-root --bind-to none -np {ranks} -H {slots}";
    const char *own = lead->facts.request.plan.nccl_tests.launcher;
    bool slurm = streq(lead->facts.request.launcher, "slurm");
    int gpus = (int)(sweep->ranks / sweep->node_count);
    AUTO_TEXT hosts = {0}, slots = {0};
    EACH (node, &sweep->nodes) {
        text_add_item(&hosts, ",", "%s", *node);
        text_add_item(&slots, ",", "%s:%d", *node, gpus);
    }
    AUTO(strings_free) string_list values = {0};
    *PUSH(&values) = xformat("hosts=%s", text_string(&hosts));
    *PUSH(&values) = xformat("slots=%s", text_string(&slots));
    *PUSH(&values) = xformat("nodes=%zu", sweep->nodes.count);
    *PUSH(&values) = xformat("ranks=%" PRId64, sweep->ranks);
    *PUSH(&values) = xformat("gpus=%d", gpus);
    AUTO(strings_free) string_list pattern = {0};
    struct error ignored; /* the launcher's syntax was checked when the plan was read */
    shell_split(own ? own : slurm ? srun : mpirun, &pattern, &ignored);
    const char *gres = getenv(SRUN_GRES_VARIABLE);
    if (!own && slurm && gres && *gres)
        words_add_option(&pattern, "--gres", gres);
    EACH (word, &pattern)
        *PUSH(words) = fill_in(*word, &values);
    if (own || slurm)
        return;
    if (lead->facts.request.plan.libs && !variable_get(env, "LD_LIBRARY_PATH"))
        words_add(words, "-x", "LD_LIBRARY_PATH", NULL);
    /* Pass only the names, so that no value shows in an argument list. */
    EACH (variable, env) {
        strings_add(words, "-x");
        *PUSH(words) = xstrndup(*variable, strcspn(*variable, "="));
    }
}

static void list_gpus(const struct sweep *sweep, struct nccl_tests_task *task)
{
    AUTO_SET nodes = {0};
    EACH (device, &sweep->devices) {
        if (set_add(&nodes, device->node))
            *PUSH(&task->idle_gpus) = (struct node_gpus){.node = xstrdup(device->node)};
        if (device->pci)
            strings_add(&task->idle_gpus.at[set_position(&nodes, device->node)].pci, device->pci);
    }
}

json_t *nccl_tests_task_create(const struct lead *lead, const struct sweep *sweep, const string_list *env)
{
    const struct plan *plan = &lead->facts.request.plan;
    const struct sweep_options *options = &sweep->options;
    struct nccl_tests_task task = {.id = sweep->id,
                                   .program = xstrdup(sweep->program),
                                   .ranks = sweep->ranks,
                                   .nodes = sweep->node_count,
                                   .silence_s = plan->hang_timeout_s + fmin(QUIET_START_S, plan->hang_timeout_s)};
    if (sweep->node_count > 1)
        add_launcher(lead, sweep, env, &task.command);
    strings_add(&task.command, sweep->program);
    AUTO_FREE char *flags =
        xformat("-b %" PRId64 " -e %" PRId64 " -f %" PRId64 " -n %" PRId64 " -w %" PRId64 " -c 1 -g %" PRId64,
                options->min_bytes, options->max_bytes, options->step_factor, options->iters, options->warmup_iters,
                sweep->node_count > 1 ? 1 : sweep->ranks);
    split(flags, " ", &task.command);
    EACH (variable, env)
        *PUSH(&task.plan_variables) = xstrndup(*variable, strcspn(*variable, "="));
    if (!plan->use_busy_gpus)
        list_gpus(sweep, &task);

    json_t *description = json_pack("{so}", nccl_tests_task_type.name, shape_write(&nccl_tests_task_shape, &task));
    shape_clear(&nccl_tests_task_shape, &task);
    return description;
}
