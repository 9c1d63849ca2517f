/* Comparing a run with an earlier one. */
#pragma once

#include "model/result.h"

/* baseline.c: takes everything that can be compared from a run. `baseline` must be zeroed. */
void baseline_make(struct baseline *baseline, const struct result *result, const char *folder);
/* Keeps only the median of each kind of metric, the usual versions, and the parts that differ most from those. That
 * fits in a batch script or a ConfigMap for a cluster of any size. */
void baseline_condense(struct baseline *baseline);

/* Both overwrite `comparison`. The second also counts the failures that are new. */
void compare_with_baseline(const struct baseline *before, const struct result *after, struct comparison *comparison);
void compare_runs(const struct result *before, const char *before_folder, const struct result *after,
                  const char *after_folder, struct comparison *comparison);
