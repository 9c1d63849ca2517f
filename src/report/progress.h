/* What a run is doing, in one line. The caller frees the line. */
#pragma once

#include "model/facts.h"

/* Later faults are only in the report. */
enum { MOST_FAULTS_IN_PROGRESS = 20 };

/* For a record that has just been applied. NULL if it is not worth a line. */
char *progress_line(const struct facts *facts, const json_t *record);
char *progress_so_far(const struct facts *facts);
