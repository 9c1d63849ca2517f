/* Reads the result of a run that has ended. */
#pragma once

#include "model/catalog.h"
#include "model/result.h"

/* `path` is a run's folder or its result.json. A run that was killed before its result is judged from its journal. */
bool saved_run_read(const char *path, struct result *result, struct error *err);
/* The same with the caller's catalogue, which is loaded if it is needed and still empty. */
bool saved_run_read_with(const char *path, struct catalog *catalog, struct result *result, struct error *err);
/* If the plan names a baseline run, replaces that path by the run's metrics, so that they are stored and sent with
 * the plan. */
bool saved_run_load_baseline(struct plan *plan, struct error *err);
