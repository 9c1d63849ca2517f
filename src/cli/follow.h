/* Launching a run and following it to its end record, through Ctrl-C and the time limit. */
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

/* Chooses the launcher and checks the call. Returns -1 to go on, or else the exit code: of a wrong call, or of a rank
 * other than 0, which has by then done its part. */
int follow_prepare(struct follower *follower, struct arguments *arguments);
/* On return the session's facts have an end record, unless the lead has detached. */
void follow_run(struct follower *follower, struct session *session);
/* Cleans up the nodes. That may take long, so it comes after the verdict, and before the session is closed. */
void follow_close(struct follower *follower);
/* Adds the switches in the plan's file, if it names one, to the request. */
bool follow_read_topology(struct request *request, struct error *err);
