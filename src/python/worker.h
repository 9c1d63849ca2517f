/* A worker that becomes the user's Python, running workloads/. That then speaks to the agent itself. */
#pragma once

#include "agent/task.h"

/* Beyond the plan's hang_timeout, since libraries come from a cold disk. The workloads allow the same. */
enum { PYTHON_START_S = 120 };
