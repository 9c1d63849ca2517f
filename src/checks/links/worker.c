#include "checks/links/worker.h"

#include <stdlib.h>

#include "backend/host/memlock.h"
#include "base/clock.h"
#include "base/machine.h"
#include "base/network.h"
#include "base/round_robin.h"
#include "base/text.h"
#include "base/units.h"
#include "checks/links/worker_nic_binding.h"
#include "checks/links/worker_pair.h"
#include "node/affinity.h"
#include "node/cpu_wait.h"
#include "node/gpu_users.h"
#include "node/nic_counters.h"
#include "node/probe.h"

static const struct shape end_shape = {
    .size = sizeof(struct link_end_task),
    .fields = SHAPE_FIELDS(FIELD(struct link_end_task, nics, RECORD, .list = true, .shape = &nic_shape))};

#define TASK(...) FIELD(struct link_task, __VA_ARGS__)
const struct shape link_task_shape = {
    .size = sizeof(struct link_task),
    .fields = SHAPE_FIELDS(TASK(backend, CHOICE, .choices = backend_names), TASK(duration_s, REAL),
                           TASK(patience_s, REAL), TASK(use_busy_gpus, BOOL), TASK(duplex, BOOL),
                           TASK(ends, RECORD, .list = true, .shape = &end_shape)),
};

/* Opening a GPU or starting NCCL may take long on a node that has only just booted. */
#define OPENING_S 120
/* Some drivers bring their counters up to date only every second or two. */
#define COUNTER_LAG_S 2.5
/* The limit on locked memory that `doctor` asks for. */
#define NCCL_LOCKED_BYTES GIB

struct player {
    const struct link_task *task;
    const struct link_end_task *end; /* NULL within a node */
    const struct task_events *events;
    struct duet duet;
    struct device device;
    enum link_stage stage;
    json_t *counters; /* of each NIC, at the start */
    struct link_path path;
    struct cpu_wait cpu_wait; /* at the start of the step in hand */
};

static void report(const struct player *player, json_t *fields)
{
    player->events->on_fact(player->events->owner, fields);
}

static bool reach(struct player *player, enum link_stage stage)
{
    player->stage = stage;
    report(player, json_pack("{si}", "stage", stage));
    return true;
}

static json_t *read_counters(const struct link_end_task *end)
{
    json_t *all = json_array();
    EACH (nic, &end->nics)
        json_array_append_new(all, counters_read(nic->name, (enum nic_kind)nic->kind, nic->interface));
    return all;
}

/* What each NIC's counters have gained since the start, and the bytes of all of them; negative if unread. */
static json_t *counter_gains(const struct player *player, double *sent, double *received)
{
    AUTO_JSON *now = read_counters(player->end);
    json_t *gains = json_array();
    *sent = *received = 0;
    for (size_t i = 0; i < player->end->nics.count; i++) {
        struct counter_deltas gain;
        shape_init(&counter_deltas_shape, &gain);
        gain.nic = xstrdup(player->end->nics.at[i].name);
        counters_compare(json_array_get(player->counters, i), json_array_get(now, i), &gain);
        *sent += gain.sent_bytes == UNKNOWN ? -INFINITY : (double)gain.sent_bytes;
        *received += gain.received_bytes == UNKNOWN ? -INFINITY : (double)gain.received_bytes;
        json_array_append_new(gains, shape_write(&counter_deltas_shape, &gain));
        shape_clear(&counter_deltas_shape, &gain);
    }
    return gains;
}

/* After a failure it announces no step, so that the failure is reported with the step in which it happened. */
static void report_counters(const struct player *player, bool confirm)
{
    struct traffic tested = {(double)player->duet.sent_bytes, (double)player->duet.received_bytes}, counted;
    double until_s = clock_now_s() + COUNTER_LAG_S;
    if (confirm)
        player->duet.bootstrap->announce(player->duet.bootstrap, "reading the NIC's counters",
                                         COUNTER_LAG_S + player->task->patience_s);
    for (;;) {
        AUTO_JSON *gains = counter_gains(player, &counted.sent, &counted.received);
        AUTO_FREE char *doubt = confirm ? link_path_doubt(&player->path, tested, counted) : NULL;
        if (!doubt || counted.sent < 0 || clock_now_s() > until_s) {
            report(player, json_pack("{sO so}", "counters", gains, "unconfirmed", json_text(doubt)));
            return;
        }
        clock_sleep_s(0.1);
    }
}

/* How often its InfiniBand or RoCE device has had to send a packet again since the start. */
static int64_t rdma_retries(const struct player *player)
{
    if (!player->end || player->end->nics.at->kind == NIC_IP)
        return 0;
    double sent, received;
    AUTO_JSON *gains = counter_gains(player, &sent, &received);
    return MAX(json_get_int(json_array_get(gains, 0), "retries"), 0);
}

/* The same, over TCP too. Beside RDMA, the only connections are NCCL's own over the management network. */
static int64_t resent_packets(const struct player *player)
{
    return player->end && player->end->nics.at->kind == NIC_IP ? network_resent_segments() : rdma_retries(player);
}

static bool open_rank(struct player *player, struct error *err)
{
    struct duet *duet = &player->duet;
    struct affinity affinity;
    int64_t room;
    affinity_read(&affinity);
    duet->bootstrap->announce(duet->bootstrap, "opening its device", OPENING_S);
    if (!duet->backend->describe(duet->rank, &player->device, err))
        return false;
    if (player->device.pci) {
        player->device.name = probe_gpu_name(player->device.pci, duet->rank->ordinal);
        if (!player->task->use_busy_gpus && !gpu_is_idle(player->device.pci, err))
            return false;
    }
    /* Our own contexts must not appear on a GPU that another process has yet to look at. */
    if (!player->end && !bootstrap_barrier(duet->bootstrap, err))
        return false;
    struct device near = {.pci = player->device.pci ? player->device.pci
                                 : player->end      ? player->end->nics.at->pci
                                                    : NULL};
    affinity_bind(&affinity, &near, 1);
    if (!duet->backend->open(duet->rank, err) || !duet->backend->largest_buffer(duet->rank, &room, err))
        return false;
    duet->message_bytes = MIN(duet->message_bytes, room / (4 * KIB) * (4 * KIB));
    return room >= 64 * KIB ||
           FAIL_AS(err, "out-of-memory", "free memory leaves only %s for a buffer", bytes_label(room).text);
}

static bool connect_rank(struct player *player, struct error *err)
{
    struct duet *duet = &player->duet;
    json_t *own = duet->backend->address(duet->rank, err);
    AUTO_JSON *offers =
        own && reach(player, LINK_OPENED)
            ? duet->bootstrap->exchange(duet->bootstrap, json_pack("[Io]", (json_int_t)duet->message_bytes, own),
                                        TO_EVERYONE, err)
            : NULL;
    AUTO_JSON *addresses = json_array();
    if (!offers)
        return false;
    for (size_t i = 0; i < json_array_size(offers); i++) {
        duet->message_bytes =
            MIN(duet->message_bytes, json_integer_value(json_array_get(json_array_get(offers, i), 0)));
        json_array_append(addresses, json_array_get(json_array_get(offers, i), 1));
    }
    /* On sockets NCCL starts up over the interface under test, and otherwise over another. */
    bool over_the_link = player->end && player->task->backend == BACKEND_NCCL && streq(getenv("NCCL_NET"), "Socket");
    if (over_the_link)
        reach(player, LINK_READY);
    duet->bootstrap->announce(duet->bootstrap, "connecting", over_the_link ? 2 * duet->patience_s : OPENING_S);
    return duet->backend->connect(duet->rank, 1, addresses, err) && duet_prepare(duet, err) &&
           reach(player, LINK_READY);
}

static void report_figure(const struct player *player, bool sends, const char *name, double figure)
{
    json_int_t own = player->duet.rank->index, peer = player->duet.peer;
    report(player, json_pack("{sI sI sf}", "from", sends ? own : peer, "to", sends ? peer : own, name, figure));
}

static bool ping(struct player *player, bool first, struct error *err)
{
    double latency_us = 0;
    player->cpu_wait = cpu_wait_now();
    if (!duet_greet(&player->duet, first, err))
        return false;
    int64_t resent = resent_packets(player);
    if (!duet_ping(&player->duet, first, &latency_us, err) || !duet_ping(&player->duet, !first, &latency_us, err))
        return false;
    report_figure(player, true, "latency_us", latency_us);
    if (player->end)
        report(player, json_pack("{sI}", "lost", (json_int_t)MAX(resent_packets(player) - resent, 0)));
    return reach(player, LINK_PINGED);
}

static bool stream(struct player *player, bool sends, struct error *err)
{
    double gbs = 0;
    int64_t received = player->duet.received_bytes, retries = rdma_retries(player);
    player->cpu_wait = cpu_wait_now();
    bool done = duet_stream(&player->duet, sends, &gbs, err);
    if (player->end && done)
        report_figure(player, sends, "cpu_wait", cpu_wait_share(player->cpu_wait));
    if (player->end && sends)
        report(player, json_pack("{sI}", "resent", (json_int_t)MAX(rdma_retries(player) - retries, 0)));
    if (player->duet.received_bytes > received)
        reach(player, LINK_FLOWED);
    if (done && !sends)
        report_figure(player, false, "gbs", gbs);
    return done;
}

/* The lead holds each barrier until every pair of the round has come to it. So the fabric is idle for the small
 * messages, and every pair loads it at once and in the same direction. A duplex pair is done after the first turn. */
static bool play_link(struct player *player, struct error *err)
{
    struct bootstrap *bootstrap = player->duet.bootstrap;
    bool first = !bootstrap->process;
    player->duet.peer = first;
    return ping(player, first, err) && bootstrap_barrier(bootstrap, err) && stream(player, first, err) &&
           bootstrap_barrier(bootstrap, err) && (player->task->duplex || stream(player, !first, err));
}

static bool play_all_pairs(struct player *player, struct error *err)
{
    struct bootstrap *bootstrap = player->duet.bootstrap;
    size_t count = (size_t)bootstrap->processes, own = (size_t)bootstrap->process, first, second;
    for (size_t turn = 0; turn < round_robin_turns(count); turn++) {
        if (!bootstrap_barrier(bootstrap, err))
            return false;
        for (size_t seat = 0; seat < (count + 1) / 2; seat++) {
            if (!round_robin(count, turn, seat, &first, &second) || (own != first && own != second))
                continue;
            player->duet.peer = (int64_t)(first + second - own);
            if (!ping(player, own == first, err) || !stream(player, own == first, err) ||
                !stream(player, own != first, err))
                return false;
        }
    }
    return true;
}

/* Large enough that the gap between two messages is lost in them. A socket's own buffer bridges that gap. */
static int64_t message_bytes(const struct link_task *task, const struct link_end_task *end)
{
    return end && end->nics.at->kind == NIC_IP && task->backend == BACKEND_HOST ? 4 * MIB
           : task->backend == BACKEND_HOST                                      ? 64 * MIB
                                                                                : 256 * MIB;
}

/* Looks for a cause in this process, so that its failure is not taken for a dead link. */
static void explain_failure(const struct player *player, struct error *err)
{
    if (streq(err->cause, "rank-hung") && player->cpu_wait.at_s > 0) {
        report_figure(player, true, "cpu_wait", cpu_wait_share(player->cpu_wait));
        report_figure(player, false, "cpu_wait", cpu_wait_share(player->cpu_wait));
    }
    /* NCCL registers its buffers when it connects, and reports a refusal like any other error of the network. */
    if (player->task->backend == BACKEND_NCCL && player->end->nics.at->kind != NIC_IP && player->stage < LINK_PINGED &&
        streq(err->cause, "collective-failed"))
        memlock_check(NCCL_LOCKED_BYTES, err);
}

void link_task_run(const struct link_task *task, int64_t gpu, struct bootstrap *bootstrap,
                   const struct task_events *events)
{
    const struct link_end_task *end = task->ends.count ? &task->ends.at[bootstrap->process] : NULL;
    struct sweep_options options;
    sweep_options_default(&options);
    /* Other pairs share the node's CPUs, and this process can't know how many. */
    struct rank rank = {.options = &options,
                        .index = bootstrap->process,
                        .peers = bootstrap->processes,
                        .ordinal = gpu,
                        .nic = end ? end->nics.at->name : NULL,
                        .one_node = !end,
                        .crowded = machine_cpus() < 16,
                        .local_ranks = bootstrap->local_processes,
                        .deadline_s = INFINITY};
    AUTO_JSON *counters = end ? read_counters(end) : NULL;
    struct player player = {.task = task,
                            .end = end,
                            .events = events,
                            .counters = counters,
                            .duet = {.backend = backend_of((enum backend_kind)task->backend),
                                     .rank = &rank,
                                     .bootstrap = bootstrap,
                                     .duration_s = task->duration_s,
                                     .patience_s = task->patience_s,
                                     .duplex = task->duplex,
                                     .message_bytes = message_bytes(task, end)}};
    if (end)
        link_path_open(&player.path, bootstrap->node, end, task->backend == BACKEND_NCCL);
    struct error err;
    bool done = open_rank(&player, &err) && connect_rank(&player, &err) &&
                (end ? play_link(&player, &err) : play_all_pairs(&player, &err));
    if (end && player.stage >= LINK_READY)
        report_counters(&player, done);
    if (end && !done)
        explain_failure(&player, &err);
    link_path_close(&player.path);
    done = done && bootstrap_barrier(bootstrap, &err);
    if (done)
        bootstrap->announce(bootstrap, "closing its device", OPENING_S);
    else
        events->on_failure(events->owner, &err, player.device.name);
    player.duet.backend->close(&rank, !done);
    free(rank.library);
    shape_clear(&device_shape, &player.device);
}

static bool work(struct task_context *context, const json_t *description, struct error *err)
{
    struct link_task task;
    shape_init(&link_task_shape, &task);
    bool read = shape_read(&link_task_shape, &task, description, err);
    if (read)
        link_task_run(&task, context->first_gpu, context->bootstrap, &context->events);
    shape_clear(&link_task_shape, &task);
    return read;
}

const struct task_type link_task_type = {"link", .work = work};
