/* Holding a run against an earlier one. */
#pragma once

#include "model/result.h"

/* All of a run that can be compared. `baseline` is zeroed. */
void baseline_make(struct baseline *baseline, const struct result *result, const char *folder);
/* Leaves the median of each kind of figure, the usual traits and the parts that differ most from those. Whatever the
 * cluster's size, that fits in a batch script or a ConfigMap. */
void baseline_condense(struct baseline *baseline);

/* Both overwrite `comparison`. The second also counts the failures that are new. */
void compare_with_baseline(const struct baseline *before, const struct result *after, struct comparison *comparison);
void compare_runs(const struct result *before, const char *before_folder, const struct result *after,
                  const char *after_folder, struct comparison *comparison);
