#include "agent/guarded_command.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/agent_channel.h"
#include "agent/cleanup.h"
#include "base/shell.h"

static bool make_folder(struct guarded_command *command, struct error *err)
{
    /* /tmp comes last, because it is often in memory and too small for an image. */
    const char *const parents[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        AUTO_FREE char *path =
            parents[i] && *parents[i] ? xformat("%s/shakedown-%d-XXXXXX", parents[i], getpid()) : NULL;
        if (path && mkdtemp(path)) {
            command->parent = xstrdup(parents[i]);
            command->folder = xstrdup(path);
            command->name = strrchr(command->folder, '/') + 1;
            return true;
        }
    }
    return FAIL_AS(err, "launch-failed", "cannot create a temporary folder in /var/tmp or /tmp: %s", strerror(errno));
}

/* Tells the clean-up process which process group is running now. 0 means none. */
static void set_process_group(void *owner, int group)
{
    struct guarded_command *command = owner;
    command->cleanup.process_group = group;
    agent_channel_send(MESSAGE(CLEANUP_ADD, .cleanup = command->cleanup));
}

bool guarded_command_open(struct guarded_command *command, const string_list *undo, struct error *err)
{
    if (!make_folder(command, err))
        return false;
    struct cleanup_item *item = &command->cleanup;
    *item = (struct cleanup_item){.folder = command->parent, .pattern = command->name};
    if (undo->count) {
        EACH (word, undo)
            strings_add(&item->undo, *word);
        strings_add(&item->undo, command->name);
        /* The clean-up process has the agent's environment, which lacks the plan's variables. */
        for (char **variable = environ; *variable; variable++)
            strings_add(&item->undo_env, *variable);
    }
    set_process_group(command, 0);
    return true;
}

bool guarded_command_run(struct guarded_command *command, struct program *program, struct error *err)
{
    AUTO_TEXT line = {0};
    EACH (word, &program->words)
        shell_add_word(&line, *word);
    printf("+ %s\n", text_string(&line));
    program->echo = true;
    program->on_start = set_process_group;
    program->owner = command;
    bool succeeded = program_run(program, err);
    if (program->timed_out)
        process_group_end(command->cleanup.process_group);
    set_process_group(command, 0);
    text_truncate(&command->output, 0);
    text_add(&command->output, "%s", text_string(&program->output));
    return succeeded || FAIL_IN(err, "`%s`", text_string(&line));
}

void guarded_command_close(struct guarded_command *command)
{
    if (command->folder) {
        cleanup_item_run(&command->cleanup);
        agent_channel_send(MESSAGE(CLEANUP_DONE, .cleanup = {.folder = command->parent, .pattern = command->name}));
    }
    strings_free(&command->cleanup.undo);
    strings_free(&command->cleanup.undo_env);
    free(command->parent);
    free(command->folder);
    text_free(&command->output);
}
