#include "base/child.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/shell.h"
#include "base/variables.h"

/* Tearing down a GPU context with tens of gigabytes mapped takes seconds, even after SIGKILL. */
enum { KILL_TIMEOUT_MS = 20000, DRAIN_MS = 1000, INPUT_CLOSED_GRACE_S = 10 };

struct child {
    uv_process_t process;
    uv_timer_t timer;
    struct channel messages, output;
    /* Another program's stdin. It has its own socket, because ssh makes its streams nonblocking, and on a shared
     * socket that would break the reader of the other stream. */
    struct channel input;
    const struct child_events *events; /* NULL if it never started */
    void *owner;
    struct child_end end;
    int open_handles;
    bool killed, exited;
};

static void handle_closed(uv_handle_t *handle);

static void count_closed_handle(void *data)
{
    struct child *child = data;
    child->open_handles--;
    if (child->open_handles == 1) /* the timer is the timeout for closing the others, so it is closed last */
        uv_close((uv_handle_t *)&child->timer, handle_closed);
    if (child->open_handles)
        return;
    if (child->events)
        child->events->on_end(child->owner, &child->end);
    free(child);
}

static void handle_closed(uv_handle_t *handle)
{
    count_closed_handle(handle->data);
}

static void stop_waiting(uv_timer_t *timer)
{
    struct child *child = timer->data;
    if (!child->exited) {
        child->exited = child->end.unkillable = true;
        uv_close((uv_handle_t *)&child->process, handle_closed);
    }
    channel_close(&child->messages);
    channel_close(&child->input);
    channel_close(&child->output);
}

/* A grandchild may keep the pipes open, so we stop waiting for them. One more turn of the loop first reads what is
 * in them. */
static void drain(uv_timer_t *timer)
{
    uv_timer_start(timer, stop_waiting, DRAIN_MS, 0);
}

static void exited(uv_process_t *process, int64_t status, int signal)
{
    struct child *child = process->data;
    child->exited = true;
    child->end.status = (int)status;
    child->end.signal = signal;
    channel_close(&child->input);
    uv_close((uv_handle_t *)process, handle_closed);
    uv_timer_start(&child->timer, drain, DRAIN_MS, 0);
}

static void kill_now(uv_timer_t *timer)
{
    struct child *child = timer->data;
    child->killed = true;
    kill(-child->end.pid, SIGKILL);
    uv_timer_start(timer, stop_waiting, KILL_TIMEOUT_MS, 0);
}

void child_kill_after(struct child *child, double grace_s)
{
    uint64_t grace_ms = (uint64_t)(grace_s * 1e3);
    bool sooner = uv_is_active((uv_handle_t *)&child->timer) && uv_timer_get_due_in(&child->timer) <= grace_ms;
    if (!child->exited && !child->killed && !sooner)
        uv_timer_start(&child->timer, kill_now, grace_ms, 0);
}

static struct channel *input_channel(struct child *child)
{
    return child->messages.on_line ? &child->input : &child->messages;
}

void child_send(struct child *child, json_t *message)
{
    channel_send(input_channel(child), message);
}

void child_write(struct child *child, const char *bytes, size_t length)
{
    channel_write(input_channel(child), bytes, length);
}

int child_pid(const struct child *child)
{
    return child->end.pid;
}

void child_close_input(struct child *child)
{
    channel_end_writing(input_channel(child));
}

void child_terminate(struct child *child, double grace_s)
{
    if (!child->exited)
        kill(child->end.pid, SIGTERM);
    child_kill_after(child, grace_s);
}

void child_detach(struct child *child, double wait_s)
{
    if (!uv_is_closing((uv_handle_t *)&child->timer))
        uv_timer_start(&child->timer, stop_waiting, (uint64_t)(wait_s * 1000), 0);
}

struct label child_end_label(const struct child_end *end)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%s %d", end->signal ? "signal" : "status",
             end->signal ? end->signal : end->status);
    return label;
}

static void on_stdout_line(void *data, const char *line)
{
    struct child *child = data;
    child->events->on_line(child->owner, line);
}

static void on_child_message(void *data, json_t *message)
{
    struct child *child = data;
    child->events->on_message(child->owner, message);
}

static void on_output_line(void *data, const char *line)
{
    struct child *child = data;
    child->events->on_output(child->owner, line);
}

static void build_environment(const string_list *variables, string_list *environment)
{
    for (char **inherited = environ; *inherited; inherited++) {
        AUTO_FREE char *name = xstrndup(*inherited, strcspn(*inherited, "="));
        if (!variable_get(variables, name))
            strings_add(environment, *inherited);
    }
    EACH (variable, variables)
        strings_add(environment, *variable);
    *PUSH(environment) = NULL;
}

char *own_program(void)
{
    /* The real path makes ps show our name. /proc still works if the file was replaced or removed while we ran. */
    char *path = realpath("/proc/self/exe", NULL);
    return path ? path : xstrdup("/proc/self/exe");
}

static void open_parent_end(struct channel *channel, const uv_file ends[2])
{
    if (ends[0] < 0)
        return;
    close(ends[1]);
    uv_pipe_open(&channel->pipe, ends[0]);
}

static int spawn(struct child *child, uv_loop_t *loop, const char *file, char **words, const string_list *variables)
{
    AUTO(strings_free) string_list environment = {0};
    build_environment(variables, &environment);

    uv_file output[2] = {-1, -1}, messages[2] = {-1, -1}, input[2] = {-1, -1};
    int piped = uv_pipe(output, UV_NONBLOCK_PIPE, 0);
    piped = piped ? piped : uv_socketpair(SOCK_STREAM, 0, messages, UV_NONBLOCK_PIPE, 0);
    if (!piped && child->messages.on_line)
        piped = uv_socketpair(SOCK_STREAM, 0, input, UV_NONBLOCK_PIPE, 0);
    uv_stdio_container_t to_output = {UV_INHERIT_FD, .data.fd = output[1]},
                         to_us = {UV_INHERIT_FD, .data.fd = messages[1]};
    uv_stdio_container_t ours[] = {{.flags = UV_IGNORE}, to_output, to_output, [CHILD_CHANNEL] = to_us};
    uv_stdio_container_t others[] = {{UV_INHERIT_FD, .data.fd = input[1]}, to_us, to_output};
    uv_process_options_t options = {
        .exit_cb = exited,
        .file = file,
        .args = words,
        .env = environment.at,
        .flags = UV_PROCESS_DETACHED,
        .stdio_count = child->messages.on_line ? COUNT_OF(others) : COUNT_OF(ours),
        .stdio = child->messages.on_line ? others : ours,
    };
    /* uv_spawn is called even if a pipe could not be made. It then fails, but it prepares the handle for uv_close. */
    int spawned = uv_spawn(loop, &child->process, &options);
    open_parent_end(&child->output, output);
    open_parent_end(&child->messages, messages);
    open_parent_end(&child->input, input);
    return piped ? piped : spawned;
}

static struct child *start(uv_loop_t *loop, const char *file, char **words, const string_list *variables,
                           const struct child_events *events, void *owner, struct error *err)
{
    struct child *child = xcalloc(1, sizeof *child);
    *child = (struct child){
        .messages = {.on_message = events->on_line ? NULL : on_child_message,
                     .on_line = events->on_line ? on_stdout_line : NULL,
                     .on_closed = count_closed_handle,
                     .owner = child,
                     .longest_line = 64 << 20},
        .output = {.on_line = on_output_line, .on_closed = count_closed_handle, .owner = child},
        .input = {.on_closed = count_closed_handle, .owner = child},
        .owner = owner,
        .open_handles = 5,
    };
    channel_init(&child->messages, loop);
    channel_init(&child->output, loop);
    channel_init(&child->input, loop);
    uv_timer_init(loop, &child->timer);
    int status = spawn(child, loop, file, words, variables);
    child->timer.data = child->process.data = child;
    if (status != 0) {
        stop_waiting(&child->timer);
        error_set(err, "launch-failed", "cannot start %s: %s", words[0], uv_strerror(status));
        return NULL;
    }
    child->events = events;
    child->end.pid = child->process.pid;
    channel_start(&child->messages);
    channel_start(&child->output);
    return child;
}

struct child *child_start_self(uv_loop_t *loop, const char *command, const string_list *variables,
                               const struct child_events *events, void *owner, struct error *err)
{
    AUTO_FREE char *path = own_program();
    return start(loop, path, (char *[]){"shakedown", (char *)command, NULL}, variables, events, owner, err);
}

struct child *child_start(uv_loop_t *loop, const string_list *words, const string_list *variables,
                          enum parent_death_signal on_parent_death, const struct child_events *events, void *owner,
                          struct error *err)
{
    AUTO(strings_free) string_list all = {0};
    AUTO_FREE char *path = own_program(), *parent = xformat("%d", getpid());
    if (on_parent_death != OUTLIVES_PARENT)
        words_add(&all, "shakedown", "die-with-parent", on_parent_death == DIES_WITH_PARENT ? parent : "stdin", NULL);
    EACH (word, words)
        strings_add(&all, *word);
    *PUSH(&all) = NULL;
    /* Our own file may be named like an nccl-tests program. With that as argv[0], the child would run `bench`. */
    bool ours = on_parent_death != OUTLIVES_PARENT || streq(all.at[0], path);
    if (ours)
        replace_string(&all.at[0], "shakedown");
    return start(loop, ours ? path : all.at[0], all.at, variables, events, owner, err);
}

/* Forks a watcher that ends the program some time after its stdin has closed. The watcher dies with the program. */
static void watch_input(void)
{
    pid_t program = getpid();
    if (fork() != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    if (getppid() == program && poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, -1) == 1) {
        sleep(INPUT_CLOSED_GRACE_S);
        kill(program, SIGTERM);
        sleep(INPUT_CLOSED_GRACE_S);
        kill(program, SIGKILL);
    }
    _exit(0);
}

void child_die_with_parent(char **words, struct error *err)
{
    int64_t parent;
    bool follows_stdin = streq(words[0], "stdin");
    if (follows_stdin)
        watch_input();
    else
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (!words[0] || !words[1] || !(follows_stdin || (parse_int(words[0], &parent) && parent == getppid()))) {
        error_set(err, NULL, "die-with-parent is an internal command; only shakedown itself may start it");
        return;
    }
    signal(SIGPIPE, SIG_DFL);
    execvp(words[1], words + 1);
    error_set(err, NULL, "cannot run %s: %s", words[1], strerror(errno));
}
