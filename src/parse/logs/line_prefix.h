/* Taking off what launchers, log collectors, terminals and Markdown put around a program's own lines. */
#pragma once

#include "base/regex.h"
#include "base/text.h"

struct prefixes {
    struct regex *decoration, *tag, *prefix;
    struct text plain; /* the last line, with its prefixes but without colours and Markdown */
    struct text stream;
};

/* A piece of one process's output. The strings last until the callback returns. */
struct piece {
    const char *stream; /* which process it came from; "" where nothing says */
    int64_t task;       /* the launcher's number for that process, or -1 */
    const char *text;
};

void prefixes_init(struct prefixes *prefixes);
void prefixes_free(struct prefixes *prefixes);
/* Calls back once, or more where mpirun put another rank's output into the middle of the line. */
void prefixes_strip(struct prefixes *prefixes, const char *line, void (*on_piece)(void *, const struct piece *),
                    void *owner);
