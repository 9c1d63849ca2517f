/* Starting agents on nodes that have nothing of ours but a POSIX shell. A short script says whether the node already
 * has this very program, by its digest. If not, the program comes once through stdin, into a file that is already
 * unlinked. */
#pragma once

#include "launch/launch.h"

struct courier {
    /* Appends the command that runs `shell`, which is `sh` and its arguments, for these seats. */
    void (*words)(const struct launch *launch, const struct seat *first, size_t seats, const string_list *shell,
                  string_list *words);
    /* The cause, for a line that ended or stayed silent before its agent spoke. NULL if another attempt may do. */
    const char *(*blame)(const struct line *line, const char *last_words);
    size_t seats_a_line;
    enum parent_death_signal tether;
    double patience_s; /* for the script's first word */
};

/* Returns once each seat is ready or out, or the launch is stopping. */
void delivery_run(struct launch *launch, const struct courier *courier);
