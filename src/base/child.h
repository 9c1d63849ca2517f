/* A child process on an event loop. There are two kinds:
 * - shakedown itself, which exchanges JSON messages on descriptor CHILD_CHANNEL;
 * - any other program, whose stdin we write and whose stdout we read line by line.
 * All other output of either kind is read line by line too.
 *
 * A child gets its own session, so that Ctrl-C reaches only the command, which then stops its children in order.
 * Every wait has a timeout, because a process that is stuck in a driver survives SIGKILL. */
#pragma once

#include "base/channel.h"
#include "base/error.h"
#include "base/units.h"

enum { CHILD_CHANNEL = 3 };

struct child;

struct child_end {
    int pid;
    int status; /* if `signal` is 0 */
    int signal;
    bool unkillable;
};

struct child_events {
    void (*on_message)(void *owner, json_t *message); /* for child_start_self */
    void (*on_line)(void *owner, const char *line);   /* for child_start */
    void (*on_output)(void *owner, const char *line);
    /* The last call, after all messages and output. The child is then gone and must not be used. */
    void (*on_end)(void *owner, const struct child_end *end);
};

/* Runs this program again as `shakedown COMMAND`. `variables` (NAME=VALUE) override our environment. */
struct child *child_start_self(uv_loop_t *loop, const char *command, const string_list *variables,
                               const struct child_events *events, void *owner, struct error *err);
/* Whether a child gets SIGTERM when this process dies, for whatever reason. */
enum parent_death_signal {
    OUTLIVES_PARENT,
    DIES_WITH_PARENT,
    DIES_AFTER_INPUT_CLOSES, /* only if it still runs 10 s after its stdin has closed */
};

/* Runs a program from the PATH. */
struct child *child_start(uv_loop_t *loop, const string_list *words, const string_list *variables,
                          enum parent_death_signal on_parent_death, const struct child_events *events, void *owner,
                          struct error *err);
/* The hidden command `shakedown die-with-parent PARENT_PID|stdin PROGRAM...`. It sets up the signal and then executes
 * the program. It returns only if that fails. */
void child_die_with_parent(char **words, struct error *err);
/* A path by which a child can run this program. The caller frees it. */
char *own_program(void);

/* Takes the message's reference. */
void child_send(struct child *child, json_t *message);
/* The bytes are not copied, and must last until on_end. */
void child_write(struct child *child, const char *bytes, size_t length);
void child_close_input(struct child *child);
int child_pid(const struct child *child);
/* Kills the child and its process group unless it ends within `grace_s`. Of several deadlines, the earliest applies. */
void child_kill_after(struct child *child, double grace_s);
/* The same, after asking with SIGTERM. */
void child_terminate(struct child *child, double grace_s);
/* Stops waiting for the child after `wait_s`, and leaves it running. on_end is still called. */
void child_detach(struct child *child, double wait_s);
/* "status 1" or "signal 9" */
struct label child_end_label(const struct child_end *end);
