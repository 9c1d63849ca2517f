/* The runs that came before a retest. */
#pragma once

#include "model/result.h"

/* Adds the folders that a sign-off has to join with the retest in `folder`, from the earliest on. It adds none if the
 * result is not a retest, or if one of those runs can no longer be read. */
void earlier_runs_find(const struct result *result, const char *folder, string_list *folders);
