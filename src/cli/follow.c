#include "cli/follow.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/shell.h"
#include "cli/saved.h"
#include "cli/terminal.h"
#include "launch/kubernetes/kube.h"
#include "launch/mpi/rendezvous.h"
#include "launch/slurm/slurm.h"
#include "parse/topology.h"

static const int stopping_signals[] = {SIGINT, SIGTERM, SIGHUP};

static bool check_detach(const struct arguments *arguments, const struct launcher *launcher, struct error *err)
{
    if (arguments->detach && arguments->request.dry_run)
        return FAIL(err, "--detach and --dry-run contradict each other");
    if (arguments->detach && (launcher->find_world || (launcher == &slurm_launcher && getenv("SLURM_JOB_ID"))))
        return FAIL(
            err,
            "--detach can't outlive the job that it is in; detach from a login node, or submit the job with sbatch");
    return true;
}

bool follow_read_topology(struct request *request, struct error *err)
{
    AUTO_LINES lines = {0};
    return !request->plan.topology ||
           (lines_open_whole(&lines, request->plan.topology, MOST_TOPOLOGY_BYTES, err) &&
            topology_read(&lines, &request->plugs, err)) ||
           FAIL_IN(err, "--topology");
}

static bool look_at_cluster(struct launch *launch, struct error *err)
{
    const struct launcher *launcher = launch->launcher;
    AUTO(strings_free) string_list notes = {0};
    bool known = launcher->survey ? launcher->survey(launch, &notes, err)
                                  : !launcher->discover || launcher->discover(launch->request, err);
    EACH (note, &notes)
        terminal_note(*note);
    return known;
}

static bool prepare_suite(struct request *request, const struct launcher *launcher, struct error *err)
{

    if (request->command != COMMAND_RUN)
        return true;
    if (request->plan.slurm.drain && launcher != &kubernetes_launcher && !program_exists("scontrol"))
        return FAIL(err, "--drain needs Slurm's scontrol, which is not on the PATH");
    if (!request->plan.topology && launcher == &slurm_launcher &&
        choices_have(&request->plan.checks, check_with(CHECK_EACH_RAIL)))
        slurm_read_topology(&request->plugs);
    return follow_read_topology(request, err);
}

int follow_prepare(struct follower *follower, struct arguments *arguments)
{
    struct request *request = &arguments->request;
    struct error err;
    struct world world;
    AUTO_FREE char *why = NULL;
    const struct launcher *launcher = launcher_choose(request, &why, &err);
    follower->launch = (struct launch){.launcher = launcher,
                                       .request = request,
                                       .libraries = request->plan.libs ? &follower->libraries : NULL,
                                       .detach = arguments->detach};
    if (!launcher || !check_detach(arguments, launcher, &err) || !look_at_cluster(&follower->launch, &err))
        return terminal_refuse(err.message);
    if (launcher->find_world && launcher->find_world(&world) && world.rank) {
        if (rank_serve(&world, request, &err))
            return EXIT_PASS;
        terminal_refuse(err.message);
        return launcher == &pod_launcher ? EXIT_NOT_JOINED : EXIT_INCOMPLETE;
    }
    /* Of the tasks of `srun shakedown run`, one runs the suite on the whole allocation. */
    if (launcher == &slurm_launcher && world_find(&world) && world.rank)
        return EXIT_PASS;
    if (!prepare_suite(request, launcher, &err) || !saved_take_baseline(&request->plan, &err))
        return terminal_refuse(err.message);
    if (request->plan.libs && !library_files_list(&follower->libraries, request->plan.libs, &err)) {
        error_prefix(&err, "--libs");
        return terminal_refuse(err.message);
    }
    request->launcher = xstrdup(launcher->name);
    AUTO_FREE char *choice = xformat("on %s, because %s", launcher->name, why);
    if ((request->command == COMMAND_RUN && !request_only_examines(request)) || launcher != &local_launcher)
        terminal_note(choice);
    return -1;
}

static void signalled(uv_signal_t *handle, int number)
{
    struct launch *launch = handle->data;
    launch->hurried |= launch->stopping; /* the operator insists */
    launch_stop(launch, END_INTERRUPTED, "the run was stopped by %s",
                number == SIGINT    ? "Ctrl-C"
                : number == SIGTERM ? "SIGTERM"
                                    : "SIGHUP");
}

static void time_is_up(uv_timer_t *timer)
{
    struct launch *launch = timer->data;
    launch_stop(launch, END_TIME_LIMIT, "the run reached its time limit of %g s%s", launch->request->plan.timeout_s,
                launch->seats.count ? "" : " before it had its nodes");
}

static void watch(struct follower *follower)
{
    struct launch *launch = &follower->launch;
    for (size_t i = 0; i < COUNT_OF(stopping_signals); i++) {
        uv_signal_init(&launch->loop, &follower->signals[i]);
        follower->signals[i].data = launch;
        struct sigaction inherited;
        sigaction(stopping_signals[i], NULL, &inherited);
        if (stopping_signals[i] != SIGHUP || inherited.sa_handler != SIG_IGN) /* as under nohup */
            uv_signal_start(&follower->signals[i], signalled, stopping_signals[i]);
    }
    uv_timer_init(&launch->loop, &follower->time_limit);
    follower->time_limit.data = launch;
    if (launch->request->plan.timeout_s > 0)
        uv_timer_start(&follower->time_limit, time_is_up, (uint64_t)(launch->request->plan.timeout_s * 1e3), 0);
}

static void stop_on_trouble(struct follower *follower)
{
    if (*follower->session->trouble.message)
        launch_stop(&follower->launch, END_INTERRUPTED, "%s", follower->session->trouble.message);
    else if (ferror(stdout))
        launch_stop(&follower->launch, END_INTERRUPTED, "the run was stopped because its output could not be written");
}

static void nodes_are_known(void *owner)
{
    session_begin(((struct follower *)owner)->session);
    stop_on_trouble(owner);
}

static void record_arrived(void *owner, json_t *record)
{
    session_record(((struct follower *)owner)->session, record);
    stop_on_trouble(owner);
}

static void line_arrived(void *owner, const char *node, const char *line)
{
    struct follower *follower = owner;
    session_log(follower->session, node, line);
    /* No login banner comes this way, only trouble of our own. */
    if (!node && (follower->launch.launcher == &local_launcher || follower->launch.launcher->find_world))
        terminal_note(line);
    stop_on_trouble(follower);
}

static void show_progress(void *owner, const char *line)
{
    const struct follower *follower = owner;
    if (follower->launch.request->command == COMMAND_RUN)
        terminal_progress(line);
}

/* bench shows no progress, but must say why its table does not start. */
static void show_waiting(void *owner, const char *line)
{
    const struct follower *follower = owner;
    (follower->launch.request->command == COMMAND_RUN ? terminal_progress : terminal_note)(line);
}

static void show_note(void *owner, const char *line)
{
    terminal_note(line);
}

void follow_run(struct follower *follower, struct session *session)
{
    static const struct launch_events events = {nodes_are_known, record_arrived, line_arrived,
                                                show_progress,   show_waiting,   show_note};
    struct launch *launch = &follower->launch;
    follower->session = session;
    launch->catalog = &session->catalog;
    launch->facts = &session->facts;
    launch->events = &events;
    launch->owner = follower;
    follower->opened = launch_open(launch, &launch->detail);
    if (follower->opened) {
        watch(follower);
        launch_conduct(launch);
    } else {
        launch->reason = END_REFUSED;
        session_begin(session);
    }
    if (session->facts.end.reason == UNKNOWN && !launch->detached)
        session_record(session, fact_end(launch->reason, launch->detail.message, NAN));
}

static void close_launch(struct follower *follower)
{
    launch_close(&follower->launch);
    /* From here on a signal waits, so that it can't change the exit code. */
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(stopping_signals); i++)
        sigaddset(&held, stopping_signals[i]);
    sigprocmask(SIG_BLOCK, &held, NULL);
    for (size_t i = 0; i < COUNT_OF(stopping_signals); i++)
        uv_close((uv_handle_t *)&follower->signals[i], NULL);
    uv_close((uv_handle_t *)&follower->time_limit, NULL);
    uv_run(&follower->launch.loop, UV_RUN_DEFAULT);
    uv_loop_close(&follower->launch.loop);
}

void follow_close(struct follower *follower)
{
    const struct launcher *launcher = follower->launch.launcher;
    library_files_free(&follower->libraries);
    if (follower->opened)
        close_launch(follower);
    if (launcher && launcher->forget)
        launcher->forget(&follower->launch);
}
