#include "model/plan.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/hostlist.h"
#include "base/network.h"
#include "base/shell.h"
#include "base/tree.h"
#include "base/units.h"
#include "model/python_requirement.h"
#include "model/secrets.h"

const char *const command_names[] = {"run", "bench", "analyze", NULL};

#define LIMITS(type, prefix)                                                          \
    FIELD_AS("min_busbw_gbs", type, prefix min_busbw_gbs, REAL, .least = 1e-6),       \
        FIELD_AS("max_latency_us", type, prefix max_latency_us, REAL, .least = 1e-6), \
        FIELD_AS("max_tail_latency_us", type, prefix max_tail_latency_us, REAL, .least = 1e-6)

static const struct shape limits_shape = {
    .size = sizeof(struct limits), .quiet = true, .fields = SHAPE_FIELDS(LIMITS(struct limits, ))};

#define OF(name, collective) FIELD_AS(name, struct check_limits, of[collective], RECORD, .shape = &limits_shape)
static const struct shape check_limits_shape = {
    .size = sizeof(struct check_limits),
    .quiet = true,
    .fields =
        SHAPE_FIELDS(LIMITS(struct check_limits, any.), OF("all_reduce", ALL_REDUCE), OF("all_gather", ALL_GATHER),
                     OF("reduce_scatter", REDUCE_SCATTER), OF("broadcast", BROADCAST), OF("reduce", REDUCE),
                     OF("alltoall", ALLTOALL), OF("gather", GATHER), OF("scatter", SCATTER), OF("sendrecv", SENDRECV),
                     OF("hypercube", HYPERCUBE)),
};

#define ORDERED(member, ...) FIELD_AS(#member, struct expect, machine.member, __VA_ARGS__)
static const struct shape order_shape = {
    .size = sizeof(struct expect),
    .quiet = true,
    .fields = SHAPE_FIELDS(
        FIELD(struct expect, nodes, INT, .least = 1, .most = 1e7), ORDERED(gpu, TEXT), ORDERED(gpus, INT, .most = 4096),
        ORDERED(nics, INT, .least = 1, .most = 4096), ORDERED(nic_gbit, REAL, .least = 1e-6),
        ORDERED(nvlink_domain, INT, .least = 2), FIELD(struct expect, driver, TEXT),
        FIELD(struct expect, firmware, TEXT), FIELD(struct expect, interfaces, TEXT, .list = true),
        FIELD(struct expect, each_gpu, RECORD, .shape = &minimums_shape),
        FIELD(struct expect, oversubscription, REAL, .least = 1, .most = 1000), LIMITS(struct expect, any.),
        FIELD_AS("min_rdma_busbw_gbs", struct expect, rdma_busbw_gbs, REAL, .least = 1e-6),
        FIELD_AS("min_sockets_busbw_gbs", struct expect, sockets_busbw_gbs, REAL, .least = 1e-6),
        FIELD(struct expect, training, RECORD, .shape = &training_limits_shape),
        FIELD_AS("single-node", struct expect, single_node, RECORD, .shape = &check_limits_shape),
        FIELD_AS("multi-node", struct expect, multi_node, RECORD, .shape = &check_limits_shape)),
};

#define SIZES(...) FIELD(struct sweep_plan, __VA_ARGS__)
#define SWEEP_FIELDS                                                                                            \
    SIZES(collectives, CHOICE, .list = true, .choices = collective_names), SIZES(min_bytes, BYTES, .least = 1), \
        SIZES(max_bytes, BYTES, .least = 1), SIZES(host_max_bytes, BYTES, .least = 1),                          \
        SIZES(step_factor, INT, .least = 2, .most = 4096), SIZES(iters, INT, .least = 1, .most = 1e7),          \
        SIZES(warmup_iters, INT, .most = 1e7)
static const struct shape single_node_shape = {
    .size = sizeof(struct sweep_plan), .quiet = true, .fields = SHAPE_FIELDS(SWEEP_FIELDS)};
static const struct shape multi_node_shape = {
    .size = sizeof(struct sweep_plan), .quiet = true, .fields = SHAPE_FIELDS(SWEEP_FIELDS, SIZES(scaling, BOOL))};

static const struct shape latency_shape = {
    .size = sizeof(struct latency_plan),
    .quiet = true,
    .fields = SHAPE_FIELDS(FIELD(struct latency_plan, bytes, BYTES, .least = 4, .most = 128 << 10),
                           FIELD(struct latency_plan, iters, INT, .least = 100, .most = 1e5)),
};

static const struct shape links_plan_shape = {
    .size = sizeof(struct links_plan),
    .quiet = true,
    .fields =
        SHAPE_FIELDS(FIELD_AS("duration", struct links_plan, duration_s, SECONDS, .least = 0.05, .most = 600),
                     FIELD(struct links_plan, all_pairs, BOOL), FIELD(struct links_plan, parts, TEXT, .list = true)),
};

#define OWN(...) FIELD(struct nccl_tests_plan, __VA_ARGS__)
static const struct shape nccl_tests_shape = {
    .size = sizeof(struct nccl_tests_plan),
    .quiet = true,
    .fields = SHAPE_FIELDS(OWN(folder, TEXT), OWN(instead, BOOL), OWN(launcher, TEXT))};

#define SLURM(...) FIELD(struct slurm_plan, __VA_ARGS__)
static const struct shape slurm_shape = {
    .size = sizeof(struct slurm_plan),
    .quiet = true,
    .fields =
        SHAPE_FIELDS(SLURM(partition, TEXT), SLURM(account, TEXT), SLURM(reservation, TEXT),
                     SLURM(exclude, TEXT, .joined = true), SLURM(time, TEXT), SLURM(mounts, TEXT),
                     FIELD_AS("gpus_per_node", struct slurm_plan, gpus, INT, .least = 1, .most = 4096),
                     SLURM(steps, INT, .least = 1), SLURM(options, TEXT), SLURM(srun_options, TEXT), SLURM(drain, BOOL),
                     SLURM(max_drained, INT, .least = 1), SLURM(unavailable, TEXT, .list = true)),
};

#define PLAN(...) FIELD(struct plan, __VA_ARGS__)
const struct shape plan_shape = {
    .size = sizeof(struct plan),
    .quiet = true,
    .fields = SHAPE_FIELDS(
        PLAN(suite, TEXT), PLAN(checks, CHOICE, .list = true, .choices = check_names),
        PLAN(skip, CHOICE, .list = true, .choices = check_names), PLAN(backend, CHOICE, .choices = backend_names),
        PLAN(platform, TEXT), PLAN(platform_detected, BOOL, .quiet = true), PLAN(ranks, INT, .least = 1, .most = 256),
        PLAN(strict, BOOL), PLAN(use_busy_gpus, BOOL),
        FIELD_AS("timeout", struct plan, timeout_s, SECONDS, .least = 1e-6, .most = 1e8),
        FIELD_AS("hang_timeout", struct plan, hang_timeout_s, SECONDS, .least = 1e-6, .most = 1e8),
        PLAN(env, VARIABLES), FIELD_AS("single-node", struct plan, single_node, RECORD, .shape = &single_node_shape),
        FIELD_AS("multi-node", struct plan, multi_node, RECORD, .shape = &multi_node_shape),
        PLAN(gpu, RECORD, .shape = &gpu_plan_shape), PLAN(soak, RECORD, .shape = &soak_plan_shape),
        PLAN(links, RECORD, .shape = &links_plan_shape), PLAN(topology, TEXT),
        PLAN(latency, RECORD, .shape = &latency_shape), PLAN(nccl_tests, RECORD, .shape = &nccl_tests_shape),
        PLAN(python, TEXT), PLAN(packages, TEXT, .list = true), PLAN(training, RECORD, .shape = &training_plan_shape),
        PLAN(nics, TEXT, .list = true), PLAN(image, TEXT), PLAN(on, TEXT), PLAN(hosts, TEXT, .joined = true),
        PLAN(hostfile, TEXT), PLAN(suspects, TEXT, .list = true), PLAN(nodes, TEXT), PLAN(ssh_command, TEXT),
        PLAN(ports, TEXT), PLAN(control_interface, TEXT), PLAN(libs, TEXT),
        FIELD_AS("node_timeout", struct plan, node_timeout_s, SECONDS, .least = 1, .most = 86400),
        PLAN(slurm, RECORD, .shape = &slurm_shape), PLAN(kubernetes, RECORD, .shape = &kubernetes_plan_shape),
        PLAN(expect, RECORD, .shape = &order_shape), PLAN(baseline, TEXT),
        PLAN(accepted, RECORD, .shape = &baseline_shape)),
};

#define REQUEST(...) FIELD(struct request, __VA_ARGS__)
const struct shape request_shape = {
    .size = sizeof(struct request),
    .quiet = true,
    .fields = SHAPE_FIELDS(
        REQUEST(format, INT), REQUEST(version, TEXT), REQUEST(command, CHOICE, .choices = command_names),
        REQUEST(started, TEXT), REQUEST(call, TEXT), REQUEST(launcher, TEXT), REQUEST(nodes, TEXT, .list = true),
        REQUEST(checks_named, BOOL), REQUEST(dry_run, BOOL), REQUEST(retest, TEXT),
        REQUEST(env_flags, TEXT, .list = true), REQUEST(plan, RECORD, .shape = &plan_shape),
        REQUEST(platform, RECORD, .shape = &platform_shape),
        REQUEST(plugs, RECORD, .list = true, .shape = &switch_port_shape), REQUEST(min_busbw_gbs, REAL, .least = 1e-6),
        REQUEST(collective, CHOICE, .choices = collective_names),
        REQUEST(bench, RECORD, .shape = &sweep_options_shape)),
};

static bool read_suite(struct plan *plan, const char *name, struct error *err)
{
    AUTO_DOCUMENT document = {0};
    return catalog_open("suites", name, &document, err) && shape_read_document(&plan_shape, plan, &document, err);
}

/* Names the plan's line where a value that it gave turns out to be wrong. */
static bool fail_at_key(const struct document *file, const char *key, struct error *err)
{
    return FAIL_IN(err, "%s:%d: %s", file->name, (int)document_line(file, json_object_get(file->root, key)), key);
}

static bool check_platform(const struct document *file, struct error *err)
{
    const char *name = json_get_text(file->root, "platform");
    struct platform platform = {0};
    bool known = !name || platform_load(&platform, name, err) || fail_at_key(file, "platform", err);
    shape_clear(&platform_shape, &platform);
    return known;
}

static bool read_environment(struct plan *plan, const struct document *file, struct error *err)
{
    EACH (variable, &plan->env) {
        AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
        if (!streq(variable_get(&plan->env, name), FROM_ENVIRONMENT))
            continue;
        const char *value = getenv(name);
        if (!value)
            return FAIL(err, "%s must come from the environment, and is not set. Export it, and submit the job again",
                        name) ||
                   fail_at_key(file, "env", err);
        variable_set(&plan->env, name, value);
    }
    return true;
}

bool plan_load(struct plan *plan, const char *suite, const char *path, bool *names_checks, struct error *err)
{
    AUTO_DOCUMENT file = {0};
    if (path && !(document_load(&file, path, NULL, err) && shape_respell(&plan_shape, &file, err)))
        return false;
    /* It is likelier to be a failed download or a wrong redirection than a wish for no order at all. */
    if (json_is_object(file.root) && !json_object_size(file.root))
        return FAIL(err, "%s: the plan is empty", path);
    AUTO_FREE char *name = catalog_spelling("suites", suite ? suite : json_get_text(file.root, "suite"));
    bool has_suite = plan->suite && (!name || streq(name, plan->suite));
    /* A user's suite may leave things out, so the quick one lies under all. */
    if (!has_suite && !read_suite(plan, "quick", err))
        return false;
    if (!has_suite && name && !read_suite(plan, name, err))
        return suite ? FAIL_IN(err, "--suite") : fail_at_key(&file, "suite", err);
    if (path && !(shape_read_document(&plan_shape, plan, &file, err) && check_platform(&file, err) &&
                  read_environment(plan, &file, err)))
        return false;
    if (!has_suite)
        replace_string(&plan->suite, name ? name : "quick");
    AUTO_FREE char *platform = catalog_spelling("platforms", plan->platform);
    replace_string(&plan->platform, platform);
    *names_checks = json_object_get(file.root, "checks");
    const char *key;
    if (plan_check(plan, &key, err))
        return true;
    return key && json_object_get(file.root, key) ? fail_at_key(&file, key, err)
                                                  : FAIL_IN(err, "%s", path ? path : plan->suite);
}

static bool check_sizes(const struct sweep_plan *sizes, struct error *err)
{
    if (!sizes->collectives.count)
        return FAIL(err, "'collectives' is empty, so nothing would be tested");
    if (sizes->min_bytes < 0 || sizes->host_max_bytes < 0 || sizes->step_factor < 0 || sizes->iters < 0 ||
        sizes->warmup_iters < 0)
        return FAIL(err, "a suite named quick must set every key of single-node and multi-node");
    return sizes->min_bytes <= sizes->max_bytes ||
           FAIL(err, "min_bytes %s is more than max_bytes %s", bytes_label(sizes->min_bytes).text,
                bytes_label(MAX(sizes->max_bytes, 0)).text);
}

static bool check_words(const char *line, struct error *err)
{
    AUTO(strings_free) string_list words = {0};
    return !line || (shell_split(line, &words, err) && (words.count || FAIL(err, "it is empty")));
}

static bool check_requirements(const string_list *packages, struct error *err)
{
    AUTO(requirements_free) requirement_list requirements = {0};
    return requirements_read(packages, &requirements, err);
}

static bool check_hosts(const char *notation, struct error *err)
{
    AUTO(strings_free) string_list hosts = {0};
    return !notation || hostlist_expand(notation, &hosts, err);
}

int64_t plan_node_count(const struct plan *plan)
{
    int64_t count;
    if (streq(plan->nodes, "all"))
        return ALL_NODES;
    return plan->nodes && parse_int(plan->nodes, &count) && count > 0 ? count : UNKNOWN;
}

/* Notes the key in hand, so that the first check to fail leaves its own. */
static bool at(const char **key, const char *name)
{
    *key = name;
    return true;
}

static bool validate_checks(const struct plan *plan, struct error *err)
{
    EACH (check, &plan->checks)
        if (checks[*check]->validate && !choices_have(&plan->skip, *check) && !checks[*check]->validate(plan, err))
            return false;
    return true;
}

/* A flag may yet replace a patch that was not recorded, and plan_require_recorded refuses it otherwise. */
static bool check_kubernetes(struct kubernetes_plan plan, struct error *err)
{
    plan.patch = patch_is_unrecorded(plan.patch) ? NULL : plan.patch;
    return kubernetes_plan_check(&plan, err);
}

bool plan_check(const struct plan *plan, const char **key, struct error *err)
{
    const struct slurm_plan *slurm = &plan->slurm;
    struct ports ports;
    *key = NULL;
    if (!plan->checks.count)
        return FAIL(err, "'checks' is empty, so nothing would be tested");
    if (isnan(plan->hang_timeout_s) || isnan(plan->node_timeout_s) || plan->latency.bytes < 0 ||
        plan->latency.iters < 0 || isnan(plan->links.duration_s))
        return FAIL(err,
                    "a suite named quick must set hang_timeout, node_timeout, links.duration and every key of latency");
    if (isnan(plan->gpu.load_s) || plan->gpu.passes < 0 || isnan(plan->soak.load_s))
        return FAIL(err, "a suite named quick must set gpu.load, gpu.passes and soak.load");
    return at(key, "soak") && validate_checks(plan, err) && at(key, "single-node") &&
           check_sizes(&plan->single_node, err) && at(key, "multi-node") && check_sizes(&plan->multi_node, err) &&
           at(key, "hosts") && check_hosts(plan->hosts, err) && at(key, "nodes") &&
           (!plan->nodes || plan_node_count(plan) != UNKNOWN ||
            FAIL(err, "'%s' is neither a number of nodes nor 'all'; names go after --hosts", plan->nodes)) &&
           at(key, "ports") && ports_parse(plan->ports, &ports, err) && at(key, "ssh_command") &&
           check_words(plan->ssh_command, err) && at(key, "image") &&
           (!plan->image || *plan->image != '-' || FAIL(err, "'%s' is not an image", plan->image)) &&
           at(key, "slurm") && check_hosts(slurm->exclude, err) && check_words(slurm->options, err) &&
           check_words(slurm->srun_options, err) && at(key, "kubernetes") && check_kubernetes(plan->kubernetes, err) &&
           at(key, "packages") && check_requirements(&plan->packages, err) && at(key, "nccl_tests") &&
           check_words(plan->nccl_tests.launcher, err) &&
           (plan->nccl_tests.folder || !(plan->nccl_tests.instead || plan->nccl_tests.launcher) ||
            FAIL(err, "it needs the 'folder' that holds all_reduce_perf"));
}

bool limits_any(const struct limits *limits)
{
    return !isnan(limits->min_busbw_gbs) || !isnan(limits->max_latency_us) || !isnan(limits->max_tail_latency_us);
}

void plan_collectives(const struct plan *plan, int check, choice_list *collectives)
{
    bool single = check_is(check, CHECK_WHOLE_NODE);
    EACH (collective, &(single ? &plan->single_node : &plan->multi_node)->collectives)
        choices_add(collectives, *collective);
    for (int collective = 0; collective < COLLECTIVE_COUNT; collective++)
        if (limits_any(&(single ? &plan->expect.single_node : &plan->expect.multi_node)->of[collective]))
            choices_add(collectives, collective);
}

static void override_limits(struct limits *limits, const struct limits *by)
{
    if (!isnan(by->min_busbw_gbs))
        limits->min_busbw_gbs = by->min_busbw_gbs;
    if (!isnan(by->max_latency_us))
        limits->max_latency_us = by->max_latency_us;
    if (!isnan(by->max_tail_latency_us))
        limits->max_tail_latency_us = by->max_tail_latency_us;
}

struct limits expected_limits(const struct expect *order, const struct check_limits *limits, int collective)
{
    struct limits narrowest = order->any;
    if (limits) {
        override_limits(&narrowest, &limits->any);
        override_limits(&narrowest, &limits->of[collective]);
    }
    return narrowest;
}

bool variable_is_public(const char *name)
{
    static const char *const families[] = {"NCCL_", "FI_", "CUDA_", "UCX_", "OFI_NCCL_", "LD_LIBRARY_PATH"};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (starts_with(name, families[i]))
            return !variable_is_secret(name);
    return false;
}

json_t *request_write_public(const struct request *request)
{
    json_t *record = shape_write(&request_shape, request);
    json_object_del(record, "plugs");
    json_object_del(json_object_get(record, "platform"), "kubernetes");
    secrets_hide_in_plan(json_object_get(record, "plan"));
    secrets_hide_in_plan(json_object_get(record, "platform")); /* for its env */
    return record;
}

double request_start_s(const struct request *request)
{
    struct tm time = {0};
    if (!request->started || !strptime(request->started, "%Y-%m-%dT%H:%M:%S%z", &time))
        return NAN;
    long offset_s = time.tm_gmtoff;
    return (double)(timegm(&time) - offset_s);
}

bool request_only_examines(const struct request *request)
{
    bool examines = false;
    EACH (check, &request->plan.checks) {
        if (!check_is(*check, CHECK_READS_ONLY))
            return false;
        examines |= !check_is(*check, CHECK_RUNS_FIRST);
    }
    return examines && request->command == COMMAND_RUN;
}

bool plan_has_check(const struct plan *plan, const struct check *check)
{
    return choices_have(&plan->checks, check_id(check));
}
