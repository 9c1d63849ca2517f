/* A rank other than 0: it carries the line between rank 0 and an agent of its own. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/protocol.h"
#include "base/child.h"
#include "base/clock.h"
#include "base/text.h"
#include "launch/mpi/rendezvous.h"
#include "net/connect.h"

static const double LOOKUP_PAUSE_S = 0.5;

struct rank {
    const struct world *world;
    const struct request *request;
    uv_loop_t loop;
    uv_signal_t termination;
    struct muster muster;
    struct connect_attempt *dial;
    struct control_conn *wire;
    struct child *agent;
    bool failed, terminated;
    struct error *err;
};

static void agent_printed(void *owner, const char *line)
{
    struct rank *rank = owner;
    AUTO_JSON *message = json_pack("{so}", "out", json_text(line));
    if (rank->wire)
        conn_send(rank->wire, message);
}

static void finish(struct rank *rank)
{
    connect_cancel(rank->dial);
    rank->dial = NULL;
    if (rank->agent) {
        child_close_input(rank->agent);
        child_kill_after(rank->agent, 30);
        return;
    }
    conn_close(rank->wire);
    rank->wire = NULL;
    uv_unref((uv_handle_t *)&rank->termination);
}

static void agent_ended(void *owner, const struct child_end *end)
{
    struct rank *rank = owner;
    rank->agent = NULL;
    finish(rank);
}

static void start_agent(struct rank *rank)
{
    static const struct child_events events = {
        .on_line = agent_printed, .on_output = agent_printed, .on_end = agent_ended};
    AUTO(strings_free) string_list words = {0};
    AUTO_FREE char *tag = xformat("%" PRId64, rank->world->rank);
    agent_words(tag, rank->muster.terms.silence_s, &words);
    /* From our own command line, since a guarded agent takes no variables from its lead. */
    rank->agent = child_start(&rank->loop, &words, &rank->request->plan.env, UNTETHERED, &events, rank, rank->err);
    rank->failed = !rank->agent;
    if (rank->failed)
        finish(rank);
}

static void first_spoke(void *owner, struct control_conn *wire, json_t *message)
{
    struct rank *rank = owner;
    json_t *in = json_object_get(message, "in");
    if (json_get_bool(message, "dismissed")) {
        finish(rank);
        return;
    }
    if (!rank->agent)
        start_agent(rank);
    if (!rank->agent || (rank->muster.guessable && message_is(in, "lead")))
        return;
    if (rank->muster.guessable && message_is(in, "call"))
        json_object_set_new(in, "guarded", json_true());
    if (json_is_object(in))
        child_send(rank->agent, json_incref(in));
    else
        child_write(rank->agent, "\n", 1);
}

static void first_left(void *owner, struct control_conn *wire, const char *why)
{
    struct rank *rank = owner;
    rank->wire = NULL;
    if (rank->agent)
        child_terminate(rank->agent, 30);
    finish(rank);
}

static void reached_first(void *owner, struct control_conn *wire, const char *why)
{
    static const struct conn_events events = {.on_message = first_spoke, .on_closed = first_left};
    struct rank *rank = owner;
    rank->dial = NULL;
    rank->wire = wire;
    rank->failed = !wire;
    if (!wire) {
        error_set(rank->err, NULL, "rank %" PRId64 " cannot reach rank 0 at %s", rank->world->rank, why);
        return;
    }
    AUTO_JSON *greeting = world_greeting(rank->world);
    conn_hand_over(wire, &events, rank);
    conn_send(wire, greeting);
}

/* Said here and at once, since SIGKILL may follow before the agent has said it. */
static void terminated(uv_signal_t *handle, int number)
{
    struct rank *rank = handle->data;
    AUTO_FREE char *leaving = xformat(FRAME_MARK "%" PRId64 " . {\"type\": \"leaving\"}", rank->world->rank);
    rank->terminated = true;
    agent_printed(rank, leaving);
    if (rank->agent)
        child_terminate(rank->agent, 30);
    finish(rank);
}

static void dial_first(struct rank *rank, double within_s)
{
    rank->dial = connect_start(&rank->loop, &rank->muster.terms, rank->muster.place, within_s, reached_first, rank);
    while (rank->dial)
        uv_run(&rank->loop, UV_RUN_ONCE);
}

/* The first pod may be far behind, and has no name in DNS until it is up. */
static void dial_first_pod(struct rank *rank)
{
    double until_s = clock_now_s() + kubernetes_start_timeout_s(&rank->request->plan.kubernetes);
    do {
        rank->failed = !muster_locate(&rank->muster, rank->world, rank->err);
        if (rank->failed) {
            clock_sleep_s(LOOKUP_PAUSE_S);
            uv_run(&rank->loop, UV_RUN_NOWAIT);
        } else {
            dial_first(rank, rank->muster.terms.silence_s);
        }
    } while (rank->failed && !rank->terminated && clock_now_s() < until_s);
}

/* MPICH's mpiexec ends a job with SIGKILL alone, and a rank that vanished so would look like a lost node. So the rank
 * goes on in a child outside its process group, which gets SIGTERM when the parent is killed and tells rank 0. */
static void continue_in_child(void)
{
    pid_t parent = getpid(), child = fork();
    int status;
    if (child > 0)
        _exit(waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
    if (child == 0 && (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
}

bool rank_serve(const struct world *world, const struct request *request, struct error *err)
{
    struct rank rank = {.world = world, .request = request, .err = err};
    signal(SIGINT, SIG_IGN); /* rank 0 gets it too, and stops the others in order */
    if (streq(world->starter, "mpiexec"))
        continue_in_child();
    if (uv_loop_init(&rank.loop) != 0)
        return FAIL(err, "too many open files");
    rank.failed = !muster_open(&rank.muster, world, request, &rank.loop, NULL, NULL, err);
    if (!rank.failed) {
        uv_signal_init(&rank.loop, &rank.termination);
        rank.termination.data = &rank;
        uv_signal_start(&rank.termination, terminated, SIGTERM);
        if (world->first_host)
            dial_first_pod(&rank);
        else
            dial_first(&rank, MUSTER_PATIENCE * rank.muster.terms.silence_s);
        if (rank.failed)
            finish(&rank);
        uv_run(&rank.loop, UV_RUN_DEFAULT);
        uv_close((uv_handle_t *)&rank.termination, NULL);
        uv_run(&rank.loop, UV_RUN_DEFAULT);
    }
    uv_loop_close(&rank.loop);
    json_decref(rank.muster.place);
    return !rank.failed;
}
