/* Runs another program without a shell, waits for it with a timeout, and collects its output. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct program {
    /* Set by the caller. */
    string_list words;
    string_list variables;                  /* NAME=VALUE; they override our environment */
    const char *input;                      /* or NULL */
    double silence_s;                       /* the program is stopped if it prints nothing for this long */
    bool echo;                              /* its lines also go to our stdout as they come */
    void (*on_start)(void *owner, int pid); /* or NULL. The id is also that of its process group */
    void *owner;

    struct text output;      /* its stdout, and with `echo` its stderr too */
    struct text stderr_tail; /* its last few lines on stderr */
    bool timed_out;
    int status; /* its exit code; 0 if it did not start, or a signal ended it */
};

#define AUTO_PROGRAM AUTO(program_free) struct program

/* False unless the program exits with 0. The error is then the end of its stderr, if it printed any. */
bool program_run(struct program *program, struct error *err);
void program_free(struct program *program);
