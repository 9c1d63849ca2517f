#include "sweep/worker/worker.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/machine.h"
#include "base/text.h"
#include "base/units.h"
#include "gpu/nvidia/nvml.h"
#include "node/gpu_users.h"
#include "node/health.h"
#include "node/probe.h"
#include "sweep/worker/threads.h"

#define TASK(...) FIELD(struct sweep_task, __VA_ARGS__)
const struct shape sweep_task_shape = {
    .size = sizeof(struct sweep_task),
    .fields = SHAPE_FIELDS(TASK(id, INT), TASK(collective, CHOICE, .choices = collective_names),
                           TASK(backend, CHOICE, .choices = backend_names),
                           TASK(options, RECORD, .shape = &sweep_options_shape),
                           TASK(types, CHOICE, .list = true, .choices = datatype_names), TASK(use_busy_gpus, BOOL)),
};

enum { SYNC_BYTES = 4096 };
enum { AT_FIRST, ONCE_CONNECTED, WITH_BUFFERS, AT_THE_END };

static void tell(const struct team *team, json_t *fields)
{
    AUTO_JSON *owned = fields;
    if (team->bootstrap->process == 0)
        team->events->on_fact(team->events->owner, fact_of_sweep(FACT_SWEEP, team->task->id, json_incref(owned)));
}

static bool in_my_group(const struct team *team, int64_t process)
{
    return sweep_group(team->options, process) == sweep_group(team->options, team->bootstrap->process);
}

static char *group_name(const struct team *team, int64_t process)
{
    return xformat("%lld", (long long)sweep_group(team->options, process));
}

static void create_ranks(struct team *team, struct placement placement)
{
    const struct bootstrap *bootstrap = team->bootstrap;
    int64_t each = (int64_t)team->rank_count, before = 0, members = 0;
    for (int64_t process = 0; process < bootstrap->processes; process++) {
        members += in_my_group(team, process);
        before += in_my_group(team, process) && process < bootstrap->process;
    }
    bool crowded = bootstrap->local_processes * (int64_t)team->lane_count > machine_cpus();
    for (int64_t i = 0; i < each; i++) {
        team->ranks[i] = (struct rank){.options = team->options,
                                       .index = before * each + i,
                                       .peers = members * each,
                                       .ordinal = placement.first_gpu + i,
                                       .nic = placement.nic,
                                       .one_node = bootstrap->nodes == 1,
                                       .crowded = crowded,
                                       .local_ranks = bootstrap->local_processes * each,
                                       .deadline_s = INFINITY};
        team->devices[i] = (struct device){.rank = bootstrap->process * each + i,
                                           .group = sweep_group(team->options, bootstrap->process),
                                           .pid = getpid(),
                                           .node = xstrdup(bootstrap->node),
                                           .nic = xstrdup(placement.nic),
                                           .ordinal = placement.first_gpu + i};
        shape_init(&sample_shape, &team->samples[i][0]);
        shape_init(&sample_shape, &team->samples[i][1]);
    }
}

static bool describe_ranks(struct team *team, struct error *err)
{
    for (size_t i = 0; i < team->rank_count; i++) {
        struct device *device = &team->devices[i];
        if (!team->backend->describe(&team->ranks[i], device, err))
            return false;
        if (!device->pci)
            continue;
        device->name = probe_gpu_name(device->pci, device->ordinal);
        team->ranks[i].failed = !team->task->use_busy_gpus && !gpu_is_idle(device->pci, err);
        if (team->ranks[i].failed)
            return false;
    }
    return true;
}

/* The variables that bear on the expectation. NCCL also takes them from nccl.conf, and from there we take those that
 * choose the algorithm. A path that the file turns off is a fault of the node, and must not lower what is expected. */
static void tell_settings(const struct team *team)
{
    json_t *settings = json_object(), *files = json_object();
    struct health health;
    shape_init(&health_shape, &health);
    if (team->task->backend == BACKEND_NCCL)
        health_read_settings(&health);
    for (const char *const *name = sweep_setting_names; *name; name++) {
        const struct setting *setting = health_setting(&health, *name);
        if (getenv(*name)) {
            json_object_set_new(settings, *name, json_text(getenv(*name)));
        } else if (setting && (streq(*name, "NCCL_ALGO") || streq(*name, "NCCL_NVLS_ENABLE"))) {
            json_object_set_new(settings, *name, json_text(setting->value));
            json_object_set_new(files, *name, json_text(setting->source));
        }
    }
    shape_clear(&health_shape, &health);
    tell(team, json_pack("{so so}", "settings", settings, "setting_files", files));
}

/* Within one node, TCP is only what is left when libfabric has no shared memory, unless FI_PROVIDER asks for it. */
static void tell_lack_of_shared_memory(const struct team *team)
{
    struct statvfs disk;
    if (!team->ranks->over_tcp || !team->ranks->one_node || getenv("FI_PROVIDER"))
        return;
    json_int_t free_bytes = statvfs("/dev/shm", &disk) == 0 ? (json_int_t)(disk.f_bavail * disk.f_frsize) : 0;
    tell(team, json_pack("{sI}", "shm_free_bytes", free_bytes));
}

/* The exchange is also the barrier after which our own contexts may appear on the GPUs. */
static bool introduce(struct team *team, struct error *err)
{
    size_t each = team->rank_count / team->lane_count;
    json_t *mine = json_array();
    for (size_t i = 0; i < team->rank_count; i++) {
        team->devices[i].cpus = affinity_describe(&team->affinity, &team->devices[i / each * each], each);
        json_array_append_new(mine, shape_write(&device_shape, &team->devices[i]));
    }
    AUTO_JSON *processes = team->bootstrap->exchange(team->bootstrap, mine, TO_FIRST, err);
    if (!processes)
        return false;
    json_t *devices = json_array();
    AUTO_JSON *groups = json_object();
    for (size_t process = 0; process < json_array_size(processes); process++) {
        AUTO_FREE char *group = group_name(team, (int64_t)process);
        json_object_set_new(groups, group, json_true());
        json_array_extend(devices, json_array_get(processes, process));
    }
    if (team->bootstrap->process == 0) {
        tell_settings(team);
        tell_lack_of_shared_memory(team);
    }
    tell(team,
         json_pack("{so sI sI so}", "library", json_text(team->ranks->library), "ranks", (json_int_t)team->ranks->peers,
                   "groups", (json_int_t)json_object_size(groups), "devices", devices));
    return true;
}

static bool note_free_memory(struct team *team, size_t first, size_t count, int moment, struct error *err)
{
    for (size_t i = first; team->options->report_memory && i < first + count; i++)
        if (!team->backend->free_memory(&team->ranks[i], &team->free_bytes[i][moment], err))
            return false;
    return true;
}

/* The least of the limits, and each group's addresses. Of NCCL's ranks, only the first has one. */
static json_t *gather_offers(const json_t *offers, void *data)
{
    const struct team *team = data;
    int64_t limit = INT64_MAX;
    const char *name;
    json_t *groups = json_object(), *addresses;
    for (size_t process = 0; process < json_array_size(offers); process++) {
        const json_t *offer = json_array_get(offers, process);
        AUTO_FREE char *group = group_name(team, (int64_t)process);
        limit = MIN(limit, json_integer_value(json_array_get(offer, 0)));
        if (!json_object_get(groups, group))
            json_object_set_new(groups, group, json_array());
        json_array_extend(json_object_get(groups, group), json_array_get(offer, 1));
    }
    json_object_foreach (groups, name, addresses)
        json_trim_nulls(addresses);
    return json_pack("{sI so}", "limit", (json_int_t)limit, "groups", groups);
}

/* Opens the ranks, and agrees with every process on addresses and on the largest size. */
static bool open_ranks(struct team *team, struct error *err)
{
    int64_t limit = INT64_MAX, bytes = 0;
    AUTO_JSON *addresses = json_array();
    for (struct rank *rank = team->ranks; rank < team->ranks + team->rank_count; rank++) {
        rank->failed = !team->backend->open(rank, err) || !team->backend->largest_buffer(rank, &bytes, err) ||
                       json_array_append_new(addresses, team->backend->address(rank, err)) != 0;
        if (rank->failed)
            return false;
        limit = MIN(limit, bytes);
    }
    AUTO_JSON *agreed =
        bootstrap_agree(team->bootstrap, json_pack("[IO]", (json_int_t)limit, addresses), gather_offers, team, err);
    if (!agreed)
        return false;
    AUTO_FREE char *group = group_name(team, team->bootstrap->process);
    json_array_extend(team->addresses, json_object_get(json_object_get(agreed, "groups"), group));
    limit = json_get_int(agreed, "limit");
    if (limit < MIN(team->options->max_bytes, 64 * KIB))
        return FAIL_AS(err, "out-of-memory", "free memory leaves only %s for a buffer", bytes_label(limit).text);
    team->max_bytes = MIN(limit, team->options->max_bytes);
    tell(team, json_pack("{sb so}", "opened", true, "memory_limit_bytes",
                         limit < team->options->max_bytes ? json_integer(limit) : json_null()));
    return note_free_memory(team, 0, team->rank_count, AT_FIRST, err);
}

static bool connect_ranks(struct team *team, size_t first, size_t count, struct error *err)
{
    return team->backend->connect(team->ranks + first, count, team->addresses, err) &&
           note_free_memory(team, first, count, ONCE_CONNECTED, err);
}

static bool prepare_lane(struct lane *lane, struct error *err)
{
    struct team *team = lane->team;
    const struct backend *backend = team->backend;
    int64_t bytes = MAX(team->max_bytes + team->options->unalign * 8, 1);
    affinity_bind(&team->affinity, team->devices + lane->first, lane->count);
    return (!team->options->parallel_init || connect_ranks(team, lane->first, lane->count, err)) &&
           backend->allocate(lane->ranks, lane->count, bytes, lane->send, err) &&
           backend->allocate(lane->ranks, lane->count, bytes, lane->receive, err) &&
           backend->allocate(lane->ranks, lane->count, SYNC_BYTES, lane->sync, err) &&
           note_free_memory(team, lane->first, lane->count, WITH_BUFFERS, err);
}

static void *run_lane(void *data)
{
    struct lane *lane = data;
    size_t count = lane->count;
    AUTO_FREE char **buffers = xcalloc(3 * count, sizeof *buffers);
    AUTO_FREE struct call *calls = xcalloc(count * (size_t)lane->team->options->agg_iters, sizeof *calls);
    AUTO_FREE struct verifier *verifiers = xcalloc(count, sizeof *verifiers);
    lane->send = buffers;
    lane->receive = buffers + count;
    lane->sync = buffers + 2 * count;
    lane->calls = calls;
    lane->verifiers = verifiers;

    struct error err;
    if (!prepare_lane(lane, &err) || !lane_meet_all(lane, &err) || !lane_sweep(lane, &err) ||
        !note_free_memory(lane->team, lane->first, count, AT_THE_END, &err))
        team_fail(lane->team, lane->ranks, count, &err);
    for (size_t i = 0; i < count; i++)
        verifier_free(&verifiers[i]);
    return NULL;
}

static void run_lanes(struct team *team)
{
    size_t each = team->rank_count / team->lane_count, started = 1;
    AUTO_FREE struct lane *lanes = xcalloc(team->lane_count, sizeof *lanes);
    for (size_t i = 0; i < team->lane_count; i++)
        lanes[i] = (struct lane){.team = team, .first = i * each, .count = each, .ranks = team->ranks + i * each};
    for (; started < team->lane_count; started++) {
        int reason = pthread_create(&lanes[started].thread, NULL, run_lane, &lanes[started]);
        if (reason != 0) {
            struct error err;
            error_set(&err, "launch-failed", "cannot start a thread: %s", strerror(reason));
            team_fail(team, team->ranks, 0, &err);
            break;
        }
    }
    if (started == team->lane_count)
        run_lane(&lanes[0]);
    for (size_t i = 1; i < started; i++)
        pthread_join(lanes[i].thread, NULL);
}

/* The most that any rank used between two moments. */
static json_t *memory_used(const json_t *processes)
{
    json_t *most = json_array();
    for (size_t phase = 0; phase < AT_THE_END; phase++) {
        json_int_t bytes = 0;
        for (size_t process = 0; process < json_array_size(processes); process++)
            for (size_t i = phase; i < json_array_size(json_array_get(processes, process)); i += AT_THE_END)
                bytes = MAX(bytes, json_integer_value(json_array_get(json_array_get(processes, process), i)));
        json_array_append_new(most, json_integer(bytes));
    }
    return most;
}

/* The exchange is also the barrier before which nobody may close a connection. */
static bool conclude(struct team *team, struct error *err)
{
    json_t *mine = json_array();
    for (size_t i = 0; team->options->report_memory && i < team->rank_count; i++)
        for (size_t phase = 0; phase < AT_THE_END; phase++)
            json_array_append_new(mine, json_integer(team->free_bytes[i][phase] - team->free_bytes[i][phase + 1]));
    AUTO_JSON *processes = team->bootstrap->exchange(team->bootstrap, mine, TO_FIRST, err);
    if (processes && team->timings)
        tell(team,
             json_pack("{sb so sI sf so}", "complete", true, "pace_limit_bytes",
                       team->pace_limit_bytes ? json_integer(team->pace_limit_bytes) : json_null(), "out_of_bounds",
                       (json_int_t)team->failed_checks, "avg_busbw_gbs", team->busbw_sum_gbs / (double)team->timings,
                       "memory_used_bytes", team->options->report_memory ? memory_used(processes) : json_null()));
    return processes != NULL;
}

static bool set_up(struct team *team, struct error *err)
{
    team_announce_setup(team, "finding its device");
    if (!describe_ranks(team, err) || !introduce(team, err))
        return false;
    /* Before NCCL starts its threads, which inherit it. */
    affinity_bind(&team->affinity, team->devices, team->rank_count);
    team_announce_setup(team, "opening its device");
    if (!open_ranks(team, err))
        return false;
    team_announce_setup(team, "connecting to the other ranks");
    return team->options->parallel_init || connect_ranks(team, 0, team->rank_count, err);
}

bool sweep_task_run(const struct sweep_task *task, struct placement placement, struct bootstrap *bootstrap,
                    const struct task_events *events)
{
    const struct backend *backend = backend_of((enum backend_kind)task->backend);
    size_t count = (size_t)(task->options.threads * task->options.gpus);
    AUTO_FREE struct rank *ranks = xcalloc(count, sizeof *ranks);
    AUTO_FREE struct device *devices = xcalloc(count, sizeof *devices);
    AUTO_FREE struct sample(*samples)[2] = xcalloc(count, sizeof *samples);
    AUTO_FREE int64_t(*free_bytes)[4] = xcalloc(count, sizeof *free_bytes);
    AUTO_JSON *addresses = json_array();
    struct team team = {.task = task,
                        .options = &task->options,
                        .iters = task->options.iters,
                        .backend = backend,
                        .bootstrap = bootstrap,
                        .events = events,
                        .rank_count = count,
                        .lane_count = backend->queues ? (size_t)task->options.threads : count,
                        .ranks = ranks,
                        .devices = devices,
                        .samples = samples,
                        .addresses = addresses,
                        .free_bytes = free_bytes,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .moved = PTHREAD_COND_INITIALIZER};
    affinity_read(&team.affinity);
    create_ranks(&team, placement);

    struct error err;
    bool ready = set_up(&team, &err);
    if (ready)
        run_lanes(&team);
    if (!ready || (!team.failed && !conclude(&team, &err)))
        team_fail(&team, ranks, count, &err);
    if (!team.failed)
        team_announce_setup(&team, "closing its device");
    for (size_t i = 0; i < count; i++) {
        backend->close(&ranks[i], team.failed);
        free(ranks[i].library);
        shape_clear(&device_shape, &devices[i]);
        shape_clear(&sample_shape, &samples[i][0]);
        shape_clear(&sample_shape, &samples[i][1]);
    }
    return !team.failed;
}

static bool work(struct task_context *context, const json_t *description, struct error *err)
{
    struct sweep_task task;
    shape_init(&sweep_task_shape, &task);
    bool read = shape_read(&sweep_task_shape, &task, description, err);
    if (read)
        sweep_task_run(&task, (struct placement){context->first_gpu, context->nic}, context->bootstrap,
                       &context->events);
    shape_clear(&sweep_task_shape, &task);
    return read;
}

static bool uses_nccl(const json_t *task)
{
    return streq(json_get_text(task, "backend"), backend_names[BACKEND_NCCL]);
}

const struct task_type sweep_task_type = {"sweep",
                                          .work = work,
                                          .logs_nccl_paths = uses_nccl,
                                          .allowed_with_weak_secret = true,
                                          .runs_collectives = true,
                                          .leaves_shared_memory = true};
