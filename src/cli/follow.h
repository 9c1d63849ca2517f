/* Launching a run and following it until it ends. This handles Ctrl-C and the time limit. */
#pragma once

#include "cli/session.h"
#include "launch/launcher.h"

struct follower {
    struct launch launch;
    struct library_files libraries;
    struct session *session;
    uv_signal_t signals[3];
    uv_timer_t time_limit;
    bool opened;
};

#define AUTO_FOLLOWER AUTO(follow_close) struct follower

/* Chooses the launcher and checks the arguments. Returns -1 to continue, or else the exit code. A rank other than 0
 * does all of its work in here, so it always gets an exit code. */
int follow_prepare(struct follower *follower, struct arguments *arguments);
/* On return the session's facts have an end record, unless the lead has detached. */
void follow_run(struct follower *follower, struct session *session);
/* Cleans up the nodes. That can be slow, so call it after the verdict is printed, but before the session is closed. */
void follow_close(struct follower *follower);
