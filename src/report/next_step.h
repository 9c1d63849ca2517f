/* The command that the operator should type next. */
#pragma once

#include "report/report.h"

/* Returns the command, quoted for a shell, or NULL if nothing is left to do. The caller frees it. `purpose` is set to a
 * few words that introduce it. */
char *next_step(const struct result *result, const struct report_style *style, const char **purpose);
