/* The shell commands in a log, typed after a prompt, traced by `set -x` or pasted bare, and the NCCL settings that
 * they give to each run. A setting can lower the expectation, so one that is only mentioned does not count. */
#pragma once

#include "base/regex.h"
#include "base/text.h"

struct transcript {
    struct regex *prompt, *separator, *builtin, *assignments, *starter, *script, *test, *setting;
    struct text continued; /* the lines so far of a command that goes on */
    char *host;            /* of the last prompt */
    /* NAME=VALUE. An empty value stands for one that was removed, or that the log does not show. */
    string_list exported, unexported, for_next_run;
    bool started_test; /* a command has started a test, and none of its output has come yet */
};

void transcript_init(struct transcript *transcript);
void transcript_free(struct transcript *transcript);
/* Takes any line of the log, without its prefixes. */
void transcript_read(struct transcript *transcript, const char *line);
/* A run begins: adds its settings to `settings`, and forgets those that were for it alone. */
void transcript_begin_run(struct transcript *transcript, string_list *settings);
