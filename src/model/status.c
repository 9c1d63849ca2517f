#include "model/status.h"

#include <stddef.h>

const char *const status_names[] = {"skip", "pass", "warn", "incomplete", "fail", NULL};
const char *const backend_names[] = {"nccl", "host", NULL};
