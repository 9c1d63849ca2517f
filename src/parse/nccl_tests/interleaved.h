/* Finding where a line of NCCL's debug output begins, when it was written into the middle of a row. */
#pragma once

#include "base/json.h"
#include "base/regex.h"

struct intrusions {
    struct regex *debug_line, *row_end;
    json_t *hosts; /* every host name seen so far */
};

void intrusions_init(struct intrusions *intrusions);
void intrusions_free(struct intrusions *intrusions);
void intrusions_add_host(struct intrusions *intrusions, const char *host);
/* The end of `word` that is a known host's name, or NULL. */
const char *intrusions_known_host(const struct intrusions *intrusions, const char *word);
/* Where NCCL's text starts within `text`, or NULL if it has none. */
const char *intrusions_find(struct intrusions *intrusions, const char *text);
