/* A child process: one of ours, which speaks JSON messages on descriptor CHILD_CHANNEL; or any program, whose stdin is
 * written and whose stdout is read by line. The rest of its output is read by line too.
 *
 * It gets a session of its own, so that a terminal's Ctrl-C reaches only the command, which then stops its children
 * in order. Every wait is bounded: a process that is stuck in a driver survives SIGKILL, and is given up on. */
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

/* Runs this program again as `shakedown COMMAND`, with `variables` (NAME=VALUE) laid over our environment. */
struct child *child_start_self(uv_loop_t *loop, const char *command, const string_list *variables,
                               const struct child_events *events, void *owner, struct error *err);
/* Whether a child gets SIGTERM when we die, however we do. */
enum parent_death_signal {
    UNTETHERED,
    TETHERED,
    LOOSELY_TETHERED, /* only if the end of its input has not ended it within some seconds */
};

/* Runs a program from the PATH. */
struct child *child_start(uv_loop_t *loop, const string_list *words, const string_list *variables,
                          enum parent_death_signal tether, const struct child_events *events, void *owner,
                          struct error *err);
/* What `shakedown tether PARENT|loosely PROGRAM...` does. It returns only if the program can't be run. */
void child_die_with_parent(char **words, struct error *err);
/* A path by which a child can run this program. The caller frees it. */
char *own_program(void);

/* Takes the message's reference. */
void child_send(struct child *child, json_t *message);
/* The bytes are not copied, and must last until its end. */
void child_write(struct child *child, const char *bytes, size_t length);
void child_close_input(struct child *child);
int child_pid(const struct child *child);
/* Kills the child and its process group unless it ends within `grace_s`. The earliest such request holds. */
void child_kill_after(struct child *child, double grace_s);
/* The same, after asking with SIGTERM. */
void child_terminate(struct child *child, double grace_s);
/* Stops waiting for it, and leaves it running. Its end event still comes. */
void child_let_go(struct child *child);
/* "status 1" or "signal 9" */
struct label child_end_label(const struct child_end *end);
