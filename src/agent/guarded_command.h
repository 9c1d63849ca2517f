/* Commands of another program that may leave things behind, with a guard that clears up after them. The guard is a
 * process of its own, so it does that also when we are killed. */
#pragma once

#include "base/program.h"

struct guarded_command {
    char *folder;       /* for temporary files */
    const char *name;   /* the folder's own, which no other errand on this node has */
    struct text output; /* of the latest command, with its stderr */
    int guard, to_guard;
    int group; /* the latest command's process group */
};

/* `undo` is a command for the guard to run at the end, with the errand's name as its last word; it may be empty. The
 * caller must have no other thread. */
bool guarded_command_open(struct guarded_command *errand, const string_list *undo, struct error *err);
/* Runs the program, whose lines go to our stdout. On failure, the message quotes the command. */
bool guarded_command_run(struct guarded_command *errand, struct program *program, struct error *err);
/* Waits for the guard to clear up. */
void guarded_command_close(struct guarded_command *errand);
