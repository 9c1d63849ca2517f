/* The worker: a child of the agent that runs one task. Anything that can hang, such as a GPU call, happens here. */
#pragma once

#include "base/error.h"

/* Runs the task that arrives on CHILD_CHANNEL. A task that fails is reported to the agent, and is not an error here. */
bool worker_run(struct error *err);
