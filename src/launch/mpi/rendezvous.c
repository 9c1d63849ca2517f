#include "launch/mpi/rendezvous.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sched.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/hostlist.h"
#include "base/machine.h"
#include "base/text.h"
#include "base/units.h"
#include "dl/pmi.h"
#include "dl/pmix.h"

/* Under the kernel's ephemeral ports. Rank 0 takes the first free one of a few, and the others try them all. */
enum { FIRST_PORT = 20000, PORTS = 10000, PORTS_TRIED = 4 };

static bool read_world(struct world *world, const char *starter, const char *rank, const char *size)
{
    const char *rank_text = getenv(rank), *size_text = getenv(size);
    *world = (struct world){.starter = starter, .under_srun = streq(starter, "srun")};
    return rank_text && size_text && parse_int(rank_text, &world->rank) && parse_int(size_text, &world->size) &&
           world->rank >= 0 && world->rank < world->size;
}

bool world_find(struct world *world)
{
    /* The innermost starter first: torchrun runs under srun or mpirun, and mpirun starts its daemons by srun. A shell
     * from `srun --pty` has a step's variables too. */
    return (getenv("TORCHELASTIC_RUN_ID") && read_world(world, "torchrun", "RANK", "WORLD_SIZE")) ||
           read_world(world, "mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE") ||
           (getenv("MPI_LOCALRANKID") && read_world(world, "mpiexec", "PMI_RANK", "PMI_SIZE")) ||
           (!getenv("SLURM_PTY_PORT") && read_world(world, "srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS")) ||
           (getenv("MASTER_ADDR") && read_world(world, "the launcher", "RANK", "WORLD_SIZE"));
}

bool world_find_pods(struct world *world)
{
    const char *launcher = getenv("SHAKEDOWN_LAUNCHER"), *index = getenv("SHAKEDOWN_INDEX"),
               *pods = getenv("SHAKEDOWN_PODS");
    *world = (struct world){.starter = "Kubernetes",
                            .first_host = launcher ? launcher : getenv("SHAKEDOWN_LEAD"),
                            .first_is_idle = launcher};
    if (!world->first_host || !pods || !parse_int(pods, &world->size) || world->size < 1 || world->size > INT32_MAX ||
        (index ? !parse_int(index, &world->rank) : !launcher) || world->rank < 0 || world->rank >= world->size)
        return false;
    world->size += world->first_is_idle;
    world->rank += world->first_is_idle && index;
    return true;
}

json_t *world_greeting(const struct world *world)
{
    AUTO_FREE char *host = machine_name(), *machine = machine_identity();
    const char *node = world->first_host ? getenv("SHAKEDOWN_NODE") : NULL;
    return json_pack("{sI so so}", "rank", (json_int_t)world->rank, "node", json_text(node ? node : host), "machine",
                     json_text(machine));
}

static bool listen_for_ranks(struct muster *muster, struct ports ports, uv_loop_t *loop,
                             const struct conn_events *events, void *owner, struct error *err)
{
    muster->listener = listener_create(loop, &muster->terms, MUSTER_NAME, NULL, ports, events, owner, err);
    return muster->listener != NULL;
}

static char *invitation(const struct muster *muster, const char *control_interface)
{
    AUTO(list_free) interface_list interfaces = {0};
    json_t *targets = json_array();
    network_interfaces(&interfaces);
    EACH (interface, &interfaces)
        if (control_interface ? streq(interface->name, control_interface) : interface->up)
            json_array_append_new(targets, json_pack("[si]", interface->address, listener_port(muster->listener)));
    AUTO_JSON *message = json_pack("{s{ss so}}", "place", "name", MUSTER_NAME, "at", targets);
    conn_params_write(&muster->terms, message);
    return json_line(message);
}

enum exchange { NO_EXCHANGE, BY_PMIX, BY_PMI };

/* How the starter can pass rank 0's address and the secret on. Without any, the error says why. */
static enum exchange find_exchange(const struct world *world, struct error *err)
{
    error_set(err, NULL, "there is no PMIx");
    if (world->first_host || streq(world->starter, "torchrun"))
        return NO_EXCHANGE;
    if (getenv("PMIX_RANK") && pmix_load(err))
        return BY_PMIX;
    /* PMI serves one program in each rank. MASTER_ADDR is the way for a rank that runs several. */
    return streq(world->starter, "mpiexec") && getenv("PMI_FD") && !getenv("MASTER_ADDR") ? BY_PMI : NO_EXCHANGE;
}

static bool meet_by_exchange(struct muster *muster, const struct world *world, const struct plan *plan,
                             enum exchange exchange, struct error *err)
{
    static const char key[] = "shakedown.muster";
    AUTO_FREE char *mine = world->rank == 0 ? invitation(muster, plan->control_interface) : NULL;
    AUTO_FREE char *first = exchange == BY_PMIX ? pmix_broadcast(key, mine, err)
                                                : pmi_broadcast(key, mine, MUSTER_PATIENCE * plan->node_timeout_s, err);
    if (!first && exchange == BY_PMI)
        return FAIL_IN(err,
                       "the ranks can't find each other through PMI; give every rank MASTER_ADDR, the host of rank 0");
    AUTO_JSON *message = first ? json_loads(first, 0, NULL) : NULL;
    if (message && world->rank) {
        conn_params_read(&muster->terms, message);
        muster->place = json_incref(json_object_get(message, "place"));
    }
    return message || (first && FAIL(err, "rank 0's address came damaged through %s", world->starter));
}

/* From what every rank of this job has, and no rank of another. */
static void derive_secret(struct muster *muster)
{
    static const char *const names[] = {"SHAKEDOWN_SECRET",    "OMPI_MCA_orte_precondition_transports",
                                        "MASTER_PORT",         "TORCHELASTIC_RUN_ID",
                                        "SLURM_JOB_ID",        "SLURM_STEP_ID",
                                        "SLURM_SRUN_COMM_PORT"};
    AUTO_TEXT facts = {0};
    /* torchrun may be started by a step of its own on each node. */
    for (size_t i = 0; i < (getenv("TORCHELASTIC_RUN_ID") ? 4 : COUNT_OF(names)); i++)
        text_add(&facts, "%s\n", getenv(names[i]) ? getenv(names[i]) : "");
    crypto_generichash(muster->terms.secret, SECRET_BYTES, (const unsigned char *)facts.data, facts.length, NULL, 0);
    muster->guessable = !getenv(names[0]) && !getenv(names[1]);
}

static char *first_host(const struct world *world, struct error *err)
{
    AUTO(strings_free) string_list hosts = {0};
    const char *notation = world->under_srun ? getenv("SLURM_STEP_NODELIST") : NULL;
    if (world->first_host)
        return xstrdup(world->first_host);
    if (notation)
        return hostlist_expand(notation, &hosts, err) ? xstrdup(hosts.at[0]) : NULL;
    if (getenv("MASTER_ADDR"))
        return xstrdup(getenv("MASTER_ADDR"));
    error_prefix(err, "the ranks of %s can't find each other; give every rank MASTER_ADDR, the host of rank 0",
                 world->starter);
    return NULL;
}

static json_t *place_of(const char *host, struct ports ports, struct error *err)
{
    struct addrinfo *found;
    int outcome = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (outcome != 0) {
        error_set(err, NULL, "cannot resolve %s, the host of rank 0: %s", host, gai_strerror(outcome));
        return NULL;
    }
    json_t *targets = json_array();
    for (const struct addrinfo *address = found; address; address = address->ai_next) {
        char text[NI_MAXHOST];
        bool written =
            getnameinfo(address->ai_addr, address->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0;
        for (int port = ports.first; written && port <= ports.last; port++)
            json_array_append_new(targets, json_pack("[si]", text, port));
    }
    freeaddrinfo(found);
    return json_pack("{ss so}", "name", MUSTER_NAME, "at", targets);
}

bool muster_locate(struct muster *muster, const struct world *world, struct error *err)
{
    json_decref(muster->place);
    muster->place = place_of(world->first_host, muster->ports, err);
    return muster->place != NULL;
}

/* `run` places its own ranks, so it undoes the starter's binding to a core. */
static void take_all_cpus(void)
{
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
}

bool muster_open(struct muster *muster, const struct world *world, const struct request *request, uv_loop_t *loop,
                 const struct conn_events *events, void *owner, struct error *err)
{
    struct ports ports;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (request->command == COMMAND_RUN)
        take_all_cpus();
    muster->terms.silence_s = request->plan.node_timeout_s;
    randombytes_buf(muster->terms.secret, SECRET_BYTES);
    if (world->size == 1 || !ports_parse(request->plan.ports, &ports, err))
        return world->size == 1;
    enum exchange exchange = find_exchange(world, err);
    if (exchange != NO_EXCHANGE)
        return (world->rank || listen_for_ranks(muster, ports, loop, events, owner, err)) &&
               meet_by_exchange(muster, world, &request->plan, exchange, err);

    AUTO_FREE char *host = first_host(world, err);
    if (!host)
        return false;
    derive_secret(muster);
    if (muster->guessable && request->command == COMMAND_RUN)
        return FAIL(err, "%s gives its ranks no secret to share; give every rank the same long random SHAKEDOWN_SECRET",
                    world->starter);
    unsigned char choice[16];
    crypto_generichash(choice, sizeof choice, muster->terms.secret, SECRET_BYTES, NULL, 0);
    ports.first = ports.first ? ports.first : FIRST_PORT + (choice[0] << 8 | choice[1]) % PORTS;
    ports.last = MIN(ports.last ? ports.last : INT32_MAX, ports.first + PORTS_TRIED - 1);
    muster->ports = ports;
    if (world->rank == 0)
        return listen_for_ranks(muster, ports, loop, events, owner, err);
    muster->place = world->first_host ? NULL : place_of(host, ports, err);
    return muster->place || world->first_host;
}
