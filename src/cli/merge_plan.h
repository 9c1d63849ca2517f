/* Builds the plan of a command. Later sources override earlier ones: a retest's earlier run, the suite, the plan file,
 * the flags. */
#pragma once

#include "cli/arguments.h"

/* A flag as it stands on the command line. */
struct given_flag {
    const struct flag *flag;
    const char *value;
};

typedef LIST(struct given_flag) given_flag_list;

/* The flags must have been applied once, so that `arguments` names the suite and the plan file. */
bool merge_plan(struct arguments *arguments, const given_flag_list *given, struct error *err);
/* In arguments.c. It runs before and after the plan is read. A file may be a pipe, so only one pass `reads_files`. */
bool arguments_apply_flags(struct arguments *arguments, const given_flag_list *given, bool reads_files,
                           struct error *err);
