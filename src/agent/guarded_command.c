#include "agent/guarded_command.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/shell.h"

/* For a command to clear up by itself after SIGTERM, and for the command that undoes the errand. */
static const double GRACE_S = 1, UNDO_S = 20;

static void end_group(int group)
{
    if (group <= 0)
        return;
    kill(-group, SIGTERM);
    for (double until_s = clock_now_s() + GRACE_S; kill(-group, 0) == 0 && clock_now_s() < until_s;)
        clock_sleep_s(0.02);
    kill(-group, SIGKILL);
}

/* An image that was unpacked may have folders that their owner can't write. */
static int unlock_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
    if (kind == FTW_D || kind == FTW_DNR)
        chmod(path, S_IRWXU);
    return 0;
}

static void remove_folder(const char *folder)
{
    nftw(folder, unlock_entry, 8, FTW_PHYS | FTW_MOUNT);
    path_remove(folder);
}

/* It is told each command's process group, and 0 when that has ended. The pipe closes with the errand or its owner. */
static _Noreturn void guard(const struct guarded_command *errand, int orders, const string_list *undo)
{
    setsid();
    int group = 0;
    for (int told; read(orders, &told, sizeof told) == sizeof told;)
        group = told;
    end_group(group);
    if (undo->count) {
        AUTO_PROGRAM program = {.silence_s = UNDO_S};
        struct error ignored; /* as a rule there is nothing left to undo, which it takes for an error */
        EACH (word, undo)
            strings_add(&program.words, *word);
        strings_add(&program.words, errand->name);
        program_run(&program, &ignored);
    }
    remove_folder(errand->folder);
    _exit(0);
}

static bool make_folder(struct guarded_command *errand, struct error *err)
{
    /* /tmp is often in memory, and too small for an image. */
    const char *const parents[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        AUTO_FREE char *path =
            parents[i] && *parents[i] ? xformat("%s/shakedown-%d-XXXXXX", parents[i], getpid()) : NULL;
        if (path && mkdtemp(path)) {
            errand->folder = xstrdup(path);
            errand->name = strrchr(errand->folder, '/') + 1;
            return true;
        }
    }
    return FAIL_AS(err, "launch-failed", "cannot make a folder in /var/tmp or /tmp: %s", strerror(errno));
}

bool guarded_command_open(struct guarded_command *errand, const string_list *undo, struct error *err)
{
    int ends[2];
    if (!make_folder(errand, err))
        return false;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL_AS(err, "launch-failed", "cannot make a pipe: %s", strerror(errno));
    errand->guard = fork();
    if (!errand->guard) {
        close(ends[1]);
        guard(errand, ends[0], undo);
    }
    bool started = errand->guard > 0 || FAIL_AS(err, "launch-failed", "cannot start a process: %s", strerror(errno));
    errand->to_guard = ends[1];
    close(ends[0]);
    if (!started)
        close(ends[1]);
    return started;
}

static void tell_guard(void *owner, int group)
{
    struct guarded_command *errand = owner;
    errand->group = group;
    write_all(errand->to_guard, (const char *)&group, sizeof group);
}

bool guarded_command_run(struct guarded_command *errand, struct program *program, struct error *err)
{
    AUTO_TEXT command = {0};
    EACH (word, &program->words)
        shell_add_word(&command, *word);
    printf("+ %s\n", text_string(&command));
    program->echo = true;
    program->on_start = tell_guard;
    program->owner = errand;
    bool ended_well = program_run(program, err);
    if (program->timed_out)
        end_group(errand->group);
    tell_guard(errand, 0);
    text_truncate(&errand->output, 0);
    text_add(&errand->output, "%s", text_string(&program->output));
    return ended_well || FAIL_IN(err, "`%s`", text_string(&command));
}

void guarded_command_close(struct guarded_command *errand)
{
    if (errand->guard > 0) {
        close(errand->to_guard);
        waitpid(errand->guard, NULL, 0);
    } else if (errand->folder) {
        remove_folder(errand->folder);
    }
    free(errand->folder);
    text_free(&errand->output);
}
