/* A sweep by the user's own nccl-tests. It has one worker on each node, which sees that the GPUs are idle; the first
 * then runs the program and reads its table. */
#pragma once

#include "agent/task.h"

/* `task` is {id, program, words, ranks, nodes, silence_s, gpus: {NODE: [PCI addresses that must be idle]}, kept: {NAME:
 * true}}. `kept` has the variables that the plan sets. */
void external_task_run(const json_t *task, struct bootstrap *bootstrap, const struct task_events *events);

extern const struct task_type external_task_type;
