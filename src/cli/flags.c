#include "cli/flags.h"

#include <getopt.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/shell.h"
#include "checks/soak/check.h"
#include "cli/retest.h"
#include "model/secrets.h"

struct flag {
    int commands;
    char letter;
    const char *name;
    const char *value; /* NULL for a switch */
    const char *path;  /* of its field in `struct arguments`; NULL if it is refused */
    const char *help;  /* or why it is refused */
};

enum {
    FOR_SUITE = FOR_RUN | FOR_RENDER,
    FOR_LOAD = FOR_SUITE | FOR_BENCH,
    FOR_NODES = FOR_LOAD | FOR_DOCTOR,
    FOR_JUDGING = FOR_NODES | FOR_ANALYZE,
    FOR_RESULT = FOR_RUN | FOR_BENCH | FOR_ANALYZE | FOR_REPORT | FOR_COLLECT | FOR_CANCEL | FOR_DOCTOR,
    FOR_ALL = FOR_RESULT | FOR_EXPLAIN | FOR_RENDER | FOR_STATUS | FOR_CLEAN | FOR_COMPARE | FOR_SCHEMA,
};

#define SWEEP(letter, name, value, field, help)                      \
    {                                                                \
        FOR_BENCH, letter, name, value, "request.bench." field, help \
    }
#define KUBE(commands, name, value, field, help)                         \
    {                                                                    \
        commands, 0, name, value, "request.plan.kubernetes." field, help \
    }
static const struct flag flags[] = {
    SWEEP('b', "minbytes", "SIZE", "min_bytes", "first size (32M)"),
    SWEEP('e', "maxbytes", "SIZE", "max_bytes", "last size (32M)"),
    SWEEP('i', "stepbytes", "SIZE", "step_bytes", "what each size adds to the one before (1M)"),
    SWEEP('f', "stepfactor", "N", "step_factor", "what each size is multiplied by, in place of -i"),
    SWEEP('g', "ngpus", "N", "gpus", "GPUs for each thread (1)"),
    SWEEP('t', "nthreads", "N", "threads", "threads in each process (1)"),
    SWEEP('n', "iters", "N", "iters", "timed iterations (20)"),
    SWEEP('w', "warmup_iters", "N", "warmup_iters", "untimed iterations (1)"),
    SWEEP('m', "agg_iters", "N", "agg_iters", "operations grouped in one iteration (1)"),
    SWEEP('N', "run_cycles", "N", "cycles", "repeats of the sweep; 0 is until Ctrl-C (1)"),
    SWEEP('d', "datatype", "TYPE", "type",
          "int8 to uint64, half, float, double, bfloat16, f8e4m3, f8e5m2, all (float)"),
    SWEEP('o', "op", "OP", "op", "sum, prod, max, min, avg, mulsum or all (sum)"),
    SWEEP('r', "root", "RANK", "root", "the root, or all (0)"),
    SWEEP('c', "check", "N", "check_iters", "checked iterations (1)"),
    SWEEP('a', "average", "0-3", "average", "time of rank 0, or the mean, least or greatest over ranks (1)"),
    SWEEP('z', "blocking", "0-3", "blocking",
          "1 waits and meets after each operation, 2 waits, 3 is 1 by iteration (0)"),
    SWEEP('p', "parallel_init", "0|1", "parallel_init", "each thread starts its own communicators"),
    SWEEP('C', "report_cputime", "0|1", "report_cputime", "show the time to queue an operation"),
    SWEEP('S', "report_timestamps", "0|1", "report_timestamps", "add the time of day to each row"),
    SWEEP('G', "cudagraph", "N", "graph_launches", "capture the iterations in a graph, and replay it N times"),
    SWEEP('R', "local_register", "0-2", "registration", "1 registers the buffers, 2 registers them symmetrically"),
    SWEEP('T', "timeout", "SECONDS", "timeout_s", "give up on a test that takes longer (never)"),
    SWEEP('I', "per_iter_timing", "0|1", "per_iter", "add the least, greatest, p99 and variation over iterations"),
    SWEEP('K', "per_iter_skip", "N", "per_iter_skip", "leave the first N iterations out of those"),
    SWEEP('M', "memory", "0|1", "report_memory", "report the GPU memory used"),
    SWEEP('u', "unalign", "N", "unalign", "shift the buffers by N elements"),
    SWEEP('y', "stream_null", "0|1", "null_stream", "use CUDA's null stream"),
    SWEEP('x', "cta_policy", "0-2", "cta_policy", "NCCL's CTA policy"),
    {FOR_BENCH, 'J', "output_file", "FILE", "table_json", "write the table as nccl-tests' JSON too"},
    {FOR_BENCH, 'D', "device_implementation", "N", NULL, "needs device code, and shakedown has none"},
    {FOR_BENCH, 'V', "device_cta_count", "N", NULL, "needs device code, and shakedown has none"},

    {FOR_SUITE, 0, "suite", "NAME", "suite", "quick, standard or full (quick)"},
    {FOR_SUITE, 0, "only", "CHECK,...", "request.plan.checks",
     "of hello, doctor, containers, packages, gpu, single-node, transports, links, latency, multi-node, training, "
     "soak"},
    {FOR_SUITE, 0, "soak", "DURATION", "request.plan.soak.duration",
     "end with compute and collectives for this long (1h in full)"},
    {FOR_SUITE, 0, "skip", "CHECK,...", "request.plan.skip", "leave these checks out"},
    {FOR_SUITE, 0, "retest", "DIR", "request.retest", "test what that run failed or missed, with healthy partners"},
    {FOR_NODES, 0, "on", "LAUNCHER", "request.plan.on", "local, ssh, mpi, slurm or kubernetes (the one that fits)"},
    {FOR_NODES, 0, "hosts", "LIST", "request.plan.hosts", "the nodes, such as 'gpu[01-04,07]'"},
    {FOR_NODES, 0, "hostfile", "FILE", "request.plan.hostfile", "the nodes, from a file for MPI or pdsh"},
    {FOR_NODES, 0, "nodes", "N|all", "request.plan.nodes", "how many nodes, or every one that is available"},
    {FOR_RUN | FOR_BENCH | FOR_DOCTOR, 0, "ssh-command", "CMD", "request.plan.ssh_command",
     "called as CMD HOST COMMAND, in place of ssh"},
    {FOR_NODES, 0, "partition", "NAME", "request.plan.slurm.partition", "Slurm's partition"},
    {FOR_NODES, 0, "account", "NAME", "request.plan.slurm.account", "Slurm's account"},
    {FOR_NODES, 0, "reservation", "NAME", "request.plan.slurm.reservation", "Slurm's reservation"},
    {FOR_NODES, 0, "exclude", "LIST", "request.plan.slurm.exclude", "nodes to leave out"},
    {FOR_NODES, 0, "time", "LIMIT", "request.plan.slurm.time", "the job's time limit, as Slurm writes it"},
    {FOR_NODES, 0, "gpus-per-node", "N", "request.plan.slurm.gpus_per_node",
     "GPUs to ask the scheduler for (those that come with the node)"},
    {FOR_NODES, 0, "slurm-options", "WORDS", "request.plan.slurm.options", "more options for salloc or sbatch"},
    {FOR_NODES, 0, "srun-options", "WORDS", "request.plan.slurm.srun_options", "more options for srun"},
    {FOR_NODES, 0, "image", "NAME", "request.plan.image",
     "the image to run in, on Kubernetes or by pyxis; elsewhere, to try"},
    {FOR_NODES, 0, "mounts", "FROM:TO,...", "request.plan.slurm.mounts", "folders for pyxis to mount"},
    KUBE(FOR_NODES, "workload", "KIND", "workload", "job, mpijob, trainjob or statefulset (job)"),
    KUBE(FOR_NODES | FOR_CLEAN, "kubectl", "CMD", "kubectl", "the command for Kubernetes (kubectl, or else oc)"),
    KUBE(FOR_NODES | FOR_CLEAN, "context", "NAME", "context", "kubectl's context (the current one)"),
    KUBE(FOR_NODES | FOR_CLEAN, "namespace", "NAME", "namespace", "the namespace (the context's)"),
    KUBE(FOR_NODES, "name", "NAME", "name", "the name of the run's objects (shakedown- and six letters)"),
    KUBE(FOR_NODES, "init-image", "NAME", "init_image", "an image with shakedown, from which the pods take it"),
    KUBE(FOR_NODES, "sidecar-image", "NAME", "sidecar_image", "the image of the platform's sidecar"),
    KUBE(FOR_NODES, "pull-secrets", "NAME,...", "pull_secrets", "Secrets with the registry's login"),
    KUBE(FOR_NODES, "service-account", "NAME", "service_account", "the pods' service account"),
    KUBE(FOR_NODES, "node-selector", "KEY=VALUE,...", "node_selector", "only nodes with these labels"),
    KUBE(FOR_NODES, "tolerations", "TAINT,...", "tolerations", "taints to tolerate: KEY[=VALUE][:EFFECT], or *"),
    KUBE(FOR_NODES, "queue", "NAME", "queue", "Kueue's local queue"),
    KUBE(FOR_NODES, "labels", "KEY=VALUE,...", "labels", "more labels for the run's objects"),
    KUBE(FOR_NODES, "devices", "RESOURCE=N,...", "devices", "what a pod asks for (all of the fabric's devices)"),
    KUBE(FOR_NODES, "networks", "NAME,...", "networks", "GKE's Networks or the SR-IOV attachments, in order"),
    KUBE(FOR_NODES, "storage-class", "NAME", "storage_class", "the class of a StatefulSet's claims"),
    KUBE(FOR_NODES, "pod-patch", "FILE", "patch", "YAML to merge into the pods' template"),
    KUBE(FOR_NODES, "start-timeout", "DURATION", "start_timeout", "how long a pod may take to get Ready (30m)"),
    KUBE(FOR_RUN | FOR_BENCH | FOR_DOCTOR, "wait-for-nodes", "DURATION", "wait_for_nodes",
         "how long a pod may be unschedulable, as with an autoscaler"),
    KUBE(FOR_RUN | FOR_BENCH | FOR_DOCTOR, "keep", NULL, "keep", "leave the pods up afterwards"),
    {FOR_RENDER, 0, "offline", NULL, "offline", "ask no cluster, and take the platform's usual counts and names"},
    {FOR_NODES, 0, "libs", "DIR", "request.plan.libs", "send the shared libraries in DIR to every node"},
    {FOR_NODES, 0, "nics", "NAME,...", "request.plan.nics", "the compute NICs (chosen as doctor shows)"},
    {FOR_SUITE, 0, "topology", "FILE", "request.plan.topology",
     "the switches: topology.conf, or ibnetdiscover's or kubectl's output"},
    {FOR_SUITE, 0, "python", "PROGRAM", "request.plan.python", "the nodes' Python, with PyTorch (python3)"},
    {FOR_SUITE, 0, "packages", "NAME,...", "request.plan.packages", "what it must have, such as 'torch>=2.4,numpy'"},
    {FOR_SUITE, 0, "training-data", "DIR", "request.plan.training.data", "train on the files in DIR (generated data)"},
    {FOR_SUITE, 0, "checkpoints", "DIR", "request.plan.training.checkpoints",
     "the storage to try a checkpoint on (a temporary folder)"},
    {FOR_SUITE, 0, "drain", NULL, "request.plan.slurm.drain", "drain or cordon the nodes with a confirmed fault"},
    {FOR_SUITE, 0, "max-drained", "N", "request.plan.slurm.max_drained", "the most nodes to drain (a tenth, or 2)"},
    {FOR_NODES, 0, "ports", "FIRST-LAST", "request.plan.ports", "TCP ports for the control channel (any)"},
    {FOR_NODES, 0, "control-interface", "NAME", "request.plan.control_interface",
     "the interface for the control channel"},
    {FOR_NODES, 0, "node-timeout", "DURATION", "request.plan.node_timeout",
     "a node that is silent for this long is lost (30s)"},
    {FOR_RUN, 0, "dry-run", NULL, "request.dry_run", "print the steps, their time and what the nodes lack"},
    {FOR_RUN, 0, "detach", NULL, "detach", "let the run go on without this command"},
    {FOR_COLLECT, 0, "wait", NULL, "wait", "wait until the run has ended"},
    {FOR_NODES, 0, "backend", "nccl|host", "request.plan.backend",
     "GPUs through NCCL, or host memory (nccl if there are GPUs)"},
    {FOR_LOAD, 0, "ranks", "N", "request.plan.ranks", "processes on a node"},
    {FOR_NODES, 0, "env", "NAME=VALUE", "request.plan.env", "set a variable for every rank; may be repeated"},
    {FOR_LOAD, 0, "use-busy-gpus", NULL, "request.plan.use_busy_gpus",
     "load a GPU even if another process is using it"},
    {FOR_SUITE, 0, "timeout", "DURATION", "request.plan.timeout", "stop the whole run after this long, such as 10m"},
    {FOR_DOCTOR, 0, "root", "DIR|FILE,...", "roots", "judge a copy of a node's sys, proc, dev and etc, or captures"},
    {FOR_DOCTOR, 0, "capture", "FILE", "capture", "save what was read, for --root to judge elsewhere"},
    {FOR_ANALYZE, 0, "collective", "NAME", "request.collective", "what a table is that fits more than one collective"},
    {FOR_JUDGING, 0, "plan", "FILE", "plan", "a YAML plan, whose expect: states what was paid for"},
    {FOR_JUDGING, 0, "platform", "NAME", "request.plan.platform",
     "take GPUs and NICs from a platform, or a profile's file"},
    {FOR_LOAD | FOR_ANALYZE, 0, "min-busbw", "GBS", "request.min_busbw_gbs", "fail under this bus bandwidth, in GB/s"},
    {FOR_LOAD | FOR_ANALYZE, 0, "baseline", "DIR", "request.plan.baseline",
     "fail what is slower than in that accepted run"},
    {FOR_JUDGING, 0, "strict", NULL, "request.plan.strict", "a warning fails"},
    {FOR_JUDGING, 0, "out", "DIR", "out", "the folder for the journal, result.json and the reports"},
    {FOR_REPORT, 0, "out", "DIR", "out", "a folder to write result.json and the reports to"},
    {FOR_RESULT, 0, "format", "FORMAT", "format", "print as text, json, markdown, html, junit, csv or prometheus"},
    {FOR_COMPARE | FOR_EXPLAIN, 0, "format", "FORMAT", "format", "print as text, json or markdown"},
    {FOR_RESULT | FOR_STATUS | FOR_COMPARE | FOR_EXPLAIN, 0, "json", NULL, "json",
     "print the result as JSON, and nothing else on stdout"},
    {FOR_ALL, 'h', "help", NULL, "help", "print this"},
};

#define ARGUMENT(...) FIELD(struct arguments, __VA_ARGS__)
static const struct shape arguments_shape = {
    .size = sizeof(struct arguments),
    .fields = SHAPE_FIELDS(ARGUMENT(request, RECORD, .shape = &request_shape), ARGUMENT(operands, TEXT, .list = true),
                           ARGUMENT(roots, TEXT, .list = true), ARGUMENT(capture, TEXT), ARGUMENT(plan, TEXT),
                           ARGUMENT(suite, TEXT), ARGUMENT(out, TEXT), ARGUMENT(detach, BOOL), ARGUMENT(wait, BOOL),
                           ARGUMENT(table_json, TEXT), ARGUMENT(format, CHOICE, .choices = format_names),
                           ARGUMENT(json, BOOL), ARGUMENT(offline, BOOL), ARGUMENT(help, BOOL)),
};

void arguments_free(struct arguments *arguments)
{
    shape_clear(&arguments_shape, arguments);
}

void flags_describe(int command, struct text *out)
{
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        if (!(flag->commands & command) || !flag->path)
            continue;
        AUTO_FREE char *form = xformat("%c%c%s --%s %s", flag->letter ? '-' : ' ', flag->letter ? flag->letter : ' ',
                                       flag->letter ? "," : " ", flag->name, flag->value ? flag->value : "");
        text_add(out, "  %-30s %s\n", form, flag->help);
    }
}

void flags_view(int command, flag_view_list *views)
{
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        if ((flag->commands & command) && flag->path)
            *PUSH(views) = (struct flag_view){flag->letter, flag->name, flag->value, flag->help,
                                              shape_field(&arguments_shape, flag->path)};
}

static struct label flag_label(const struct flag *flag)
{
    struct label label;
    if (flag->letter)
        snprintf(label.text, sizeof label.text, "-%c (%s)", flag->letter, flag->name);
    else
        snprintf(label.text, sizeof label.text, "--%s", flag->name);
    return label;
}

struct given {
    const struct flag *flag;
    const char *value;
};

typedef LIST(struct given) given_list;

/* getopt_long returns this plus a flag's index for its long form. */
enum { LONG_FORM = 256 };
enum { MOST_OPERANDS_STORED = 20 };

static const struct flag *flag_of(int command, int code)
{
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if ((flags[i].commands & command) && code && (code == flags[i].letter || code == LONG_FORM + (int)i))
            return &flags[i];
    return NULL;
}

static bool refuse_unknown(int command, const char *typed, struct error *err)
{
    const struct flag *known = flag_of(command, optopt);
    if (known)
        return FAIL(err, "%s %s", flag_label(known).text, known->value ? "needs a value" : "takes no value");
    if (optopt)
        return FAIL(err, "unknown flag -%c; --help lists the flags", optopt);
    const char *names[COUNT_OF(flags) + 1] = {0}, **next = names;
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i].commands & command)
            *next++ = flags[i].name;
    AUTO_FREE char *name = xstrndup(typed + 2, strcspn(typed + 2, "="));
    return FAIL(err, "unknown flag --%s; did you mean --%s? --help lists the flags", name, nearest_name(names, name));
}

static bool scan(int command, int argc, char **argv, given_list *given, string_list *operands, struct error *err)
{
    struct option options[COUNT_OF(flags) + 1] = {0}, *next = options;
    AUTO_TEXT letters = {0};
    text_add(&letters, "-"); /* operands come in order, whatever POSIXLY_CORRECT says */
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (!(flags[i].commands & command))
            continue;
        *next++ =
            (struct option){flags[i].name, flags[i].value ? required_argument : no_argument, NULL, LONG_FORM + (int)i};
        if (flags[i].letter)
            text_add(&letters, "%c%s", flags[i].letter, flags[i].value ? ":" : "");
    }
    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, letters.data, options, NULL)) != -1;) {
        if (code == 1)
            strings_add(operands, optarg);
        else if (code == '?')
            return refuse_unknown(command, argv[optind - 1], err);
        else
            *PUSH(given) = (struct given){flag_of(command, code), optarg ? optarg : "true"};
    }
    for (; optind < argc; optind++)
        strings_add(operands, argv[optind]);
    return true;
}

static bool apply(struct arguments *arguments, const struct given *given, struct error *err)
{
    const struct flag *flag = given->flag;
    if (!flag->path) /* -D 0 asks for NCCL's own implementation, which is what we run */
        return (flag->letter == 'D' && streq(given->value, "0")) ||
               FAIL(err, "%s %s", flag_label(flag).text, flag->help);
    if (flag->letter == 'r') {
        arguments->request.bench.all_roots = streq(given->value, "all") || streq(given->value, "-1");
        if (arguments->request.bench.all_roots)
            return true;
    }
    return shape_set(&arguments_shape, arguments, flag->path, given->value, err) ||
           FAIL_IN(err, "%s", flag_label(flag).text);
}

/* The flags are applied before the plan is read, and again after it. A file may be a pipe, so it is read only once. */
static bool apply_all(struct arguments *arguments, const given_list *given, bool reads_files, struct error *err)
{
    EACH (item, given) {
        if (!reads_files && item->flag->path && shape_field(&arguments_shape, item->flag->path)->kind == FIELD_TREE)
            continue;
        /* A flag that takes a list may be repeated. */
        bool adds = item->flag->value && strstr(item->flag->value, ",...");
        AUTO_TEXT value = {0};
        for (const struct given *part = adds ? given->at : item; part <= item; part++)
            if (part->flag == item->flag)
                text_add_item(&value, ",", "%s", part->value);
        if (!apply(arguments, &(struct given){item->flag, text_string(&value)}, err))
            return false;
    }
    return true;
}

static void drop_skipped_checks(struct plan *plan)
{
    size_t kept = 0;
    EACH (check, &plan->checks)
        if (!choices_have(&plan->skip, *check))
            plan->checks.at[kept++] = *check;
    plan->checks.count = kept;
}

/* The nodes' workers start in another folder than this command. */
static void make_absolute(char **path)
{
    AUTO_FREE char *here = *path && **path != '/' && **path != '~' ? getcwd(NULL, 0) : NULL;
    AUTO_FREE char *whole = here ? xformat("%s/%s", here, *path) : NULL;
    if (whole)
        replace_string(path, whole);
}

static void make_python_paths_absolute(struct plan *plan)
{
    if (plan->python && strchr(plan->python, '/'))
        make_absolute(&plan->python);
    make_absolute(&plan->training.data);
    make_absolute(&plan->training.checkpoints);
}

/* Some keys of the plan ask for a check, unless the checks were named. --soak always asks for the soak. */
static bool add_implied_checks(struct request *request, const given_list *given, struct error *err)
{
    struct plan *plan = &request->plan;
    bool asked = false;
    EACH_HOOK (check, is_implied_by)
        if (!request->checks_named && !request->retest && check->is_implied_by(plan))
            choices_add(&plan->checks, check_id(check));
    EACH (item, given)
        asked |= streq(item->flag->name, "soak");
    if (asked)
        choices_add(&plan->checks, check_id(&soak_check));
    return !plan_has_check(plan, &soak_check) || choices_have(&plan->skip, check_id(&soak_check)) ||
           !isnan(plan->soak.duration_s) || FAIL(err, "the soak needs a duration, such as --soak 4h");
}

static void note_env_flags(struct request *request, const given_list *given)
{
    EACH (item, given) {
        AUTO_FREE char *name = streq(item->flag->name, "env") ? xstrndup(item->value, strcspn(item->value, "=")) : NULL;
        if (name && !strings_have(&request->env_flags, name))
            strings_add(&request->env_flags, name);
    }
}

/* The flags have named the suite and the plan, and now go over them once more. */
static bool lay_over_plan(struct arguments *arguments, const given_list *given, struct error *err)
{
    struct request *request = &arguments->request;
    struct plan *plan = &request->plan;
    bool names_checks = plan->checks.count, names_hosts = plan->hosts || plan->hostfile;
    const char *key;
    shape_clear(&plan_shape, plan);
    shape_init(&plan_shape, plan);
    AUTO_RESULT earlier = {0};
    if ((request->retest && !retest_open(request, &earlier, err)) ||
        !plan_load(plan, arguments->suite, arguments->plan, &request->checks_named, err))
        return false;
    request->checks_named |= names_checks;
    if (request->retest)
        retest_limit_request(request, &earlier);
    /* Either flag replaces the plan's nodes, whichever way the plan gave them. */
    if (names_hosts) {
        replace_string(&plan->hosts, NULL);
        replace_string(&plan->hostfile, NULL);
        strings_free(&plan->suspects);
    }
    if (!apply_all(arguments, given, true, err) || !add_implied_checks(request, given, err))
        return false;
    note_env_flags(request, given);
    make_python_paths_absolute(plan);
    drop_skipped_checks(plan);
    if (request->retest)
        retest_ask_for_soak(request, &earlier);
    if (plan_check(plan, &key, err))
        return true;
    AUTO_FREE char *path = xformat("request.plan.%s", key ? key : "");
    EACH (item, given)
        if (streq(item->flag->path, path))
            return FAIL_IN(err, "%s", flag_label(item->flag).text);
    return key ? FAIL_IN(err, "%s", key) : false;
}

static const char *plan_path_of(const struct flag *flag)
{
    static const char prefix[] = "request.plan.";
    return flag->path && starts_with(flag->path, prefix) ? flag->path + strlen(prefix) : NULL;
}

static char *describe_call(const char *command, const given_list *given, const string_list *operands)
{
    struct text call = {0};
    text_add(&call, "%s", collective_of_program(command) == UNKNOWN ? "shakedown" : "");
    shell_add_word(&call, command);
    for (size_t i = 0; i < MIN(operands->count, MOST_OPERANDS_STORED); i++)
        shell_add_word(&call, operands->at[i]);
    text_add(&call, "%s", operands->count > MOST_OPERANDS_STORED ? " ..." : "");
    EACH (item, given) {
        const struct flag *flag = item->flag;
        AUTO_FREE char *value = secrets_hide_in_setting(plan_path_of(flag), item->value);
        if (flag->letter)
            text_add(&call, " -%c", flag->letter);
        else
            text_add(&call, " --%s", flag->name);
        if (flag->value)
            shell_add_word(&call, value);
    }
    return text_take(&call);
}

bool arguments_parse(struct arguments *arguments, int command, int argc, char **argv, struct error *err)
{
    struct request *request = &arguments->request;
    shape_init(&arguments_shape, arguments);
    if (command == FOR_BENCH)
        sweep_options_default(&request->bench);
    AUTO(list_free) given_list given = {0};
    if (!scan(command, argc, argv, &given, &arguments->operands, err) ||
        !apply_all(arguments, &given, !(command & FOR_JUDGING), err))
        return false;
    if (arguments->json && arguments->format != UNKNOWN && arguments->format != FORMAT_JSON)
        return FAIL(err, "--json and --format %s contradict each other", format_names[arguments->format]);
    if ((command & (FOR_COMPARE | FOR_EXPLAIN)) && arguments->format > FORMAT_MARKDOWN)
        return FAIL(err, "--format: %s prints only text, json or markdown", argv[0]);
    if (arguments->help)
        return true;

    if ((command & FOR_JUDGING) && !lay_over_plan(arguments, &given, err))
        return false;
    if ((command & FOR_NODES) && !plan_require_recorded(&request->plan, err))
        return false;
    arguments->format = arguments->json ? FORMAT_JSON : MAX(arguments->format, FORMAT_TEXT);
    request->format = FORMAT_VERSION;
    request->call = describe_call(argv[0], &given, &arguments->operands);
    request->version = xstrdup(SHAKEDOWN_VERSION);
    request->started = xstrdup(clock_label("%Y-%m-%dT%H:%M:%S%z").text);
    return !request->plan.platform || platform_load(&request->platform, request->plan.platform, err) ||
           FAIL_IN(err, "--platform");
}
