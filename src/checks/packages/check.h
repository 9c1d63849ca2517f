/* The packages check tests whether Python has PyTorch and the plan's packages, and can use every GPU. */
#pragma once

#include "model/check.h"

extern const struct check packages_check;

/* The hooks of its descriptor that are too large for check.c. */
bool packages_run(struct lead *lead);
void packages_judge(struct judge *judge);
void packages_summarize(struct text *line, const struct result *result);

/* The version of a package on more than half of the nodes that have the package, or NULL. */
const char *packages_usual_version(const struct result *result, const char *name);
