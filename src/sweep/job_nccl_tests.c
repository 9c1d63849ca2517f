/* The command line of a sweep by the user's own nccl-tests. */
#include "sweep/job_nccl_tests.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/shell.h"
#include "sweep/job.h"

/* nccl-tests prints nothing while NCCL starts, and while it warms up at every size. */
static const double QUIET_START_S = 120;

char *external_program(const struct plan *plan, enum collective collective)
{
    return xformat("%s/%s_perf", plan->nccl_tests.folder, collective_names[collective]);
}

/* Puts each value in place of its {name}. */
static char *fill_in(const char *word, const json_t *values)
{
    struct text filled = {0};
    while (*word) {
        size_t length = strcspn(word, "}");
        AUTO_FREE char *name = *word == '{' && word[length] ? xstrndup(word + 1, length - 1) : NULL;
        const char *value = name ? json_get_text(values, name) : NULL;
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
    AUTO_JSON *values = json_pack("{so so so so so}", "hosts", json_text(hosts.data), "slots", json_text(slots.data),
                                  "nodes", json_sprintf("%zu", sweep->nodes.count), "ranks",
                                  json_sprintf("%" PRId64, sweep->ranks), "gpus", json_sprintf("%d", gpus));
    AUTO(strings_free) string_list pattern = {0};
    struct error ignored; /* the plan was checked */
    shell_split(own ? own : slurm ? srun : mpirun, &pattern, &ignored);
    const char *gres = getenv(SRUN_GRES_VARIABLE);
    if (!own && slurm && gres && *gres)
        words_add_option(&pattern, "--gres", gres);
    EACH (word, &pattern)
        *PUSH(words) = fill_in(*word, values);
    if (own || slurm)
        return;
    if (lead->facts.request.plan.libs && !variable_get(env, "LD_LIBRARY_PATH"))
        words_add(words, "-x", "LD_LIBRARY_PATH", NULL);
    /* By name, so that no value is in an argument list. */
    EACH (variable, env) {
        strings_add(words, "-x");
        *PUSH(words) = xstrndup(*variable, strcspn(*variable, "="));
    }
}

json_t *external_task(const struct lead *lead, const struct sweep *sweep, const string_list *env)
{
    const struct plan *plan = &lead->facts.request.plan;
    const struct sweep_options *options = &sweep->options;
    AUTO(strings_free) string_list words = {0};
    if (sweep->node_count > 1)
        add_launcher(lead, sweep, env, &words);
    strings_add(&words, sweep->program);
    AUTO_FREE char *flags =
        xformat("-b %" PRId64 " -e %" PRId64 " -f %" PRId64 " -n %" PRId64 " -w %" PRId64 " -c 1 -g %" PRId64,
                options->min_bytes, options->max_bytes, options->step_factor, options->iters, options->warmup_iters,
                sweep->node_count > 1 ? 1 : sweep->ranks);
    split(flags, " ", &words);

    json_t *list = json_array(), *gpus = json_object(), *kept = json_object();
    EACH (variable, env) {
        AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
        json_object_set_new(kept, name, json_true());
    }
    EACH (word, &words)
        json_array_append_new(list, json_text(*word));
    EACH (node, &sweep->nodes)
        json_object_set_new(gpus, *node, json_array());
    EACH (device, &sweep->devices)
        if (!plan->use_busy_gpus)
            json_array_append_new(json_object_get(gpus, device->node), json_text(device->pci));
    return json_pack("{s{sI so so sI sI sf so so}}", "external", "id", (json_int_t)sweep->id, "program",
                     json_text(sweep->program), "words", list, "ranks", (json_int_t)sweep->ranks, "nodes",
                     (json_int_t)sweep->node_count, "silence_s",
                     plan->hang_timeout_s + fmin(QUIET_START_S, plan->hang_timeout_s), "gpus", gpus, "kept", kept);
}
