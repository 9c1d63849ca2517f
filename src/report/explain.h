/* The causes as a manual: for `explain`, and for docs/troubleshooting.md. */
#pragma once

#include "report/report.h"

/* Of one cause, or with NULL of all. A `width` of 0 wraps nothing. The caller frees it. */
char *explain_render(const struct catalog *catalog, const struct cause *cause, enum format format, int width);
