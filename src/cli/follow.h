/* Launches a run and records it until it ends. It handles Ctrl-C and the time limit. */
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

/* Chooses the launcher and validates the arguments. Returns -1 to continue. Otherwise it returns the exit code,
 * either of a usage error or of a rank other than 0 that has finished its work. */
int follow_prepare(struct follower *follower, struct arguments *arguments);
/* On return the session's facts have an end record, unless the lead has detached. */
void follow_run(struct follower *follower, struct session *session);
/* Cleans up the nodes. That can be slow, so call it after the verdict is printed and before the session is closed. */
void follow_close(struct follower *follower);
