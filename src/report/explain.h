/* The causes as a manual: for `explain`, and for docs/troubleshooting.md. */
#pragma once

#include "report/report.h"

/* Explains one cause, or all of them if `cause` is NULL. A `width` of 0 wraps nothing. The caller frees it. */
char *explain_render(const struct catalog *catalog, const struct cause *cause, enum format format, int width);
