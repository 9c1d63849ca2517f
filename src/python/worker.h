/* A worker that replaces itself with the user's Python, which runs workloads/ and talks to the agent directly. */
#pragma once

#include "agent/task.h"

/* The time that Python gets to start, on top of the plan's hang_timeout, because libraries may load from a cold disk.
 * START_S in workloads/shakedown/relay.py is the same. */
enum { PYTHON_START_S = 120 };
