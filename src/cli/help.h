/* The list of flags in --help. packaging/manual.awk makes the man page from it. */
#pragma once

#include "base/text.h"
#include "cli/flags.h"

struct help_row {
    const char *heading; /* of its group */
    const struct flag *flag;
};

typedef LIST(struct help_row) help_row_list;

/* The supported flags of a command, group by group, with the common ones first. */
void help_list_flags(int command, help_row_list *rows);
/* Appends each group with its heading, and an empty line after it. */
void help_describe_flags(int command, struct text *out);
