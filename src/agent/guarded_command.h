/* Runs another program's commands in a worker, and cleans up what they leave behind. If the worker is killed, the
 * agent's clean-up process does that in its place. A worker may have only one of these open at a time. */
#pragma once

#include "agent/message.h"
#include "base/program.h"

struct guarded_command {
    char *folder;       /* for temporary files */
    const char *name;   /* the last part of `folder`, which is unique on this node */
    struct text output; /* of the latest command, with its stderr */
    char *parent;       /* the folder that holds `folder` */
    struct cleanup_item cleanup;
};

/* `command` must be zeroed, and must be closed even if this fails. `undo` is a command to run at the end, with `name`
 * added as its last word. It may be empty. */
bool guarded_command_open(struct guarded_command *command, const string_list *undo, struct error *err);
/* Runs the program, and copies its lines to our stdout. The error quotes the command line. */
bool guarded_command_run(struct guarded_command *command, struct program *program, struct error *err);
/* Runs the undo command and removes the folder. */
void guarded_command_close(struct guarded_command *command);
