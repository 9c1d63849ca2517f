/* Starts agents on nodes that have only a POSIX shell. A short script checks, by its digest, whether the node already
 * has this exact binary. If not, the binary is sent once through stdin, into a file that is already unlinked. */
#pragma once

#include "launch/launch.h"

/* How a launcher runs a shell script on nodes. */
struct remote_shell {
    /* Appends the command that runs `shell`, which is `sh` and its arguments, on the nodes of these agents. */
    void (*words)(const struct launch *launch, const struct remote_agent *first, size_t agent_count,
                  const string_list *shell, string_list *words);
    /* The cause, when a connection ended or timed out before its agent started. NULL if another attempt may work. */
    const char *(*failure_cause)(const struct connection *connection, const char *exit_reason);
    size_t agents_per_connection;
    enum parent_death_signal on_parent_death;
    double timeout_s; /* for the script's first output */
};

/* Returns once each agent is ready or lost, or the launch is stopping. */
void copy_binary_and_start(struct launch *launch, const struct remote_shell *remote_shell);
