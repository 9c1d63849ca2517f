/* The process that does what can hang: it alone touches a GPU or a fabric. */
#pragma once

#include "base/error.h"

/* Does the task that arrives on CHILD_CHANNEL. A failed task is reported to the agent, and is no error here. */
bool worker_run(struct error *err);
