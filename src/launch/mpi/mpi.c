/* Rank 0 of a job that mpirun, srun, torchrun or Kubernetes started. For `run` the first rank on each node is its
 * agent, and for `bench` every rank is one. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "launch/launcher.h"
#include "launch/mpi/rendezvous.h"

struct arrival {
    struct control_conn *wire;
    json_t *greeting;
};

struct gathering {
    struct world world;
    struct arrival *arrivals; /* by rank */
    int64_t count;
};

static bool discover(struct request *request, struct error *err)
{
    const struct plan *plan = &request->plan;
    struct world world;
    if (!world_find(&world))
        return FAIL(err, "--on mpi is for a command that mpirun starts, as in: mpirun -H gpu1,gpu2 shakedown run");
    if (plan->hosts || plan->hostfile || plan->nodes || plan->slurm.exclude)
        return FAIL(err, "%s has chosen the nodes, so --hosts, --hostfile, --nodes and --exclude can't", world.starter);
    if (request->command == COMMAND_BENCH && plan->ranks > 0)
        return FAIL(err, "%s has started the ranks, so --ranks can't; -g and -t give each more GPUs", world.starter);
    return true;
}

static void rank_left(void *arrival, struct control_conn *wire, const char *why)
{
    ((struct arrival *)arrival)->wire = NULL;
}

static void ignore(void *arrival, struct control_conn *wire, json_t *message)
{
}

static void rank_spoke(void *owner, struct control_conn *wire, json_t *greeting)
{
    static const struct conn_events events = {.on_message = ignore, .on_closed = rank_left};
    struct gathering *gathering = owner;
    int64_t rank = json_get_int(greeting, "rank");
    if (rank < 1 || rank >= gathering->world.size || gathering->arrivals[rank].greeting ||
        !json_get_text(greeting, "node") || !json_get_text(greeting, "machine")) {
        conn_close(wire);
        return;
    }
    gathering->arrivals[rank] = (struct arrival){wire, json_incref(greeting)};
    gathering->count++;
    conn_hand_over(wire, &events, &gathering->arrivals[rank]);
}

static void dismiss(struct arrival *arrival)
{
    AUTO_JSON *dismissal = json_pack("{sb}", "dismissed", true);
    if (arrival->wire)
        conn_send(arrival->wire, dismissal);
    conn_close(arrival->wire);
    arrival->wire = NULL;
}

static void add_seats(struct launch *launch, struct gathering *gathering)
{
    AUTO_JSON *names = json_object(), *taken = json_object();
    for (int64_t rank = gathering->world.first_is_idle; rank < gathering->world.size; rank++) {
        const json_t *greeting = gathering->arrivals[rank].greeting;
        const char *machine = json_get_text(greeting, "machine"), *host = json_get_text(greeting, "node");
        bool first = machine && !json_object_get(names, machine);
        if (first) {
            /* Cloned machines share a host name. */
            AUTO_FREE char *name =
                json_object_get(taken, host) ? xformat("%s.rank%" PRId64, host, rank) : xstrdup(host);
            json_object_set_new(taken, host, json_true());
            json_object_set_new(names, machine, json_text(name));
            strings_add(&launch->request->nodes, name);
        }
        AUTO_FREE char *tag = xformat("%" PRId64, rank);
        if (first || (machine && launch->request->command == COMMAND_BENCH))
            launch_add_seat(launch, tag, json_get_text(names, machine));
    }
}

static void gather(struct launch *launch, struct gathering *gathering, int port)
{
    double since_s = launch->now_s;
    while (!launch->stopping && gathering->count < gathering->world.size &&
           launch->now_s - since_s < 3 * launch->terms.silence_s) {
        int64_t count = gathering->count;
        launch_turn(launch);
        since_s = gathering->count > count ? launch->now_s : since_s;
    }
    add_seats(launch, gathering);
    launch_announce_nodes(launch);
    AUTO_TEXT absent = {0};
    for (int64_t rank = 1; rank < gathering->world.size && absent.length < 200; rank++)
        if (!gathering->arrivals[rank].wire)
            text_add_item(&absent, ", ", "%" PRId64, rank);
    if (absent.length && !launch->stopping) {
        AUTO_FREE char *detail = xformat("these ranks did not connect to rank 0, on %s at port %d: %s",
                                         launch->seats.at->node, port, absent.data);
        launch_incident(launch, "port-blocked", NULL, detail);
        launch_stop(launch, END_FINISHED, "ranks are missing");
    }
}

static void record_for_pods(struct launch *launch, const char *cause, const char *detail, const char *fix)
{
    json_t *incident = fact_incident(check_with(CHECK_RUNS_FIRST), cause, NULL, detail);
    json_object_set_new(incident, "status", json_string(status_names[STATUS_INCOMPLETE]));
    json_object_set_new(incident, "fix", json_string(fix));
    launch_record(launch, incident);
}

static void report_absent_pods(struct launch *launch, const struct gathering *gathering)
{
    const struct world *world = &gathering->world;
    int64_t pods = world->size - world->first_is_idle, seats = (int64_t)launch->seats.count;
    AUTO_TEXT absent = {0};
    for (int64_t rank = 1; rank < world->size && absent.length < 200; rank++)
        if (!gathering->arrivals[rank].greeting)
            text_add_item(&absent, ", ", "%" PRId64, rank - world->first_is_idle);
    AUTO_FREE char *detail =
        absent.length ? xformat("%" PRId64 " of %" PRId64 " pods did not join %s in time; by their indexes: %s",
                                pods - seats, pods, world->first_host, absent.data)
                      : xformat("the %" PRId64 " pods are on only %" PRId64 " machine%s", pods, seats, plural(seats));
    if (seats < pods)
        record_for_pods(launch, "launch-failed", detail,
                        "`kubectl describe pod` and `kubectl logs` say why, and so does `shakedown run` with the same "
                        "flags. A NetworkPolicy must let the pods reach each other.");
}

/* Unlike ranks, pods don't end together, so the run goes on with those that came. */
static void gather_pods(struct launch *launch, struct gathering *gathering, struct muster *muster)
{
    double since_s = clock_now_s(), looked_s = -INFINITY, dns_patience_s = 3 * launch->terms.silence_s;
    double patience_s = fmax(kubernetes_start_timeout_s(&launch->request->plan.kubernetes), dns_patience_s);
    bool resolves = false;
    struct error err = {0};
    for (int64_t said = 0; !launch->stopping && gathering->count < gathering->world.size &&
                           clock_now_s() - since_s < (resolves ? patience_s : dns_patience_s);
         launch_turn(launch)) {
        int64_t awaited = gathering->world.size - gathering->count;
        if (said != awaited)
            launch_waiting(launch, "waiting for %" PRId64 " more pod%s", said = awaited, plural(awaited));
        /* Only a pod that has joined, or our own name, shows that the others can find us. */
        if (!resolves && clock_now_s() - looked_s > 1) {
            resolves = gathering->count > 1 || muster_locate(muster, &gathering->world, &err);
            looked_s = clock_now_s();
        }
    }
    AUTO_FREE char *pods = xformat("%" PRId64, gathering->world.size - gathering->world.first_is_idle);
    replace_string(&launch->request->plan.nodes, pods);
    add_seats(launch, gathering);
    launch_announce_nodes(launch);
    if (launch->stopping)
        return;
    if (resolves || gathering->count == gathering->world.size) {
        report_absent_pods(launch, gathering);
        return;
    }
    record_for_pods(launch, "dns-failed", err.message,
                    "See that the cluster's DNS is up, that the run's headless Service exists, and that no "
                    "NetworkPolicy keeps the pods from port 53.");
    launch_stop(launch, END_FINISHED, "the pods can't find each other");
}

static void start(struct launch *launch)
{
    static const struct conn_events events = {.on_message = rank_spoke};
    struct gathering gathering = {.count = 1};
    struct muster muster = {0};
    struct error err;
    launch->launcher->find_world(&gathering.world);
    AUTO_FREE struct arrival *arrivals = gathering.arrivals = xcalloc((size_t)gathering.world.size, sizeof *arrivals);
    arrivals[0].greeting = world_greeting(&gathering.world);
    launch->ranked = !gathering.world.first_host;
    if (!muster_open(&muster, &gathering.world, launch->request, &launch->loop, &events, &gathering, &err))
        launch_stop(launch, END_REFUSED, "%s", err.message);
    if (launch->ranked)
        gather(launch, &gathering, muster.listener ? listener_port(muster.listener) : 0);
    else
        gather_pods(launch, &gathering, &muster);
    json_decref(muster.place);
    listener_destroy(muster.listener);
    launch->guarded = muster.guessable;
    EACH (seat, &launch->seats) {
        struct arrival *arrival = &arrivals[strtol(seat->tag, NULL, 10)];
        if (launch->stopping)
            break;
        if (arrival == arrivals)
            line_start_here(launch, seat);
        else
            line_adopt(launch, seat, arrival->wire);
        arrival->wire = NULL;
    }
    for (int64_t rank = 0; rank < gathering.world.size; rank++) {
        dismiss(&arrivals[rank]);
        json_decref(arrivals[rank].greeting);
    }
}

const struct launcher mpi_launcher = {.name = "mpi", .discover = discover, .start = start, .find_world = world_find};
const struct launcher pod_launcher = {.name = "kubernetes", .start = start, .find_world = world_find_pods};
