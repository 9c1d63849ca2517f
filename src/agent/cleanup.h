/* The clean-up process. Each agent has at most one. It outlives the agent, however the agent dies, and removes the
 * files, processes and containers that the agent and its workers left behind. */
#pragma once

#include "agent/message.h"
#include "base/child.h"

/* The agent's handle. Set `loop` and zero the rest. The process starts when it is first needed. */
struct cleanup {
    uv_loop_t *loop;
    struct child *child;
    bool has_command; /* the process may have to clean up after a worker's command, which can take any time */
};

/* Sends a MESSAGE_CLEANUP_ADD, MESSAGE_CLEANUP_DONE or MESSAGE_CLEANUP_NOW to the process. */
void cleanup_send(struct cleanup *cleanup, const struct message *message);
/* Has the files that match the glob `pattern` in `folder` removed when the agent ends. */
void cleanup_watch(struct cleanup *cleanup, const char *folder, const char *pattern);
/* Removes such files now, in the calling process. */
void cleanup_remove(struct cleanup *cleanup, const char *folder, const char *pattern);
/* Tells the process to clean up what is left, and to exit. */
void cleanup_finish(struct cleanup *cleanup);

/* Cleans up one item in the calling process. */
void cleanup_item_run(const struct cleanup_item *item);
/* Sends SIGTERM, and SIGKILL a moment later. It does nothing unless `group` is positive. */
void process_group_end(int64_t group);

/* Runs `shakedown cleanup-helper`. */
bool cleanup_run(struct error *err);
