/* The containers check: whether each container runtime starts a container that sees the GPUs. */
#pragma once

#include "model/check.h"

extern const struct check containers_check;

bool containers_run(struct lead *lead);

/* worker.c */
extern const struct task_type containers_task;

/* judge.c */
void judge_containers(struct judge *judge);
