/* Finds where a line of NCCL's debug output begins, when NCCL wrote it into the middle of a table row. */
#pragma once

#include "base/map.h"
#include "base/regex.h"

struct interleaved {
    struct regex *debug_line, *row_end;
    struct set hosts; /* every host name seen so far */
};

void interleaved_init(struct interleaved *debug_lines);
void interleaved_free(struct interleaved *debug_lines);
void interleaved_add_host(struct interleaved *debug_lines, const char *host);
/* The end of `word` that is a known host's name, or NULL. */
const char *interleaved_known_host(const struct interleaved *debug_lines, const char *word);
/* Where NCCL's text starts within `text`, or NULL if it has none. */
const char *interleaved_find(struct interleaved *debug_lines, const char *text);
