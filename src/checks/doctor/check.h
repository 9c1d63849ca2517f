/* The doctor check: each node's health, and whether NCCL's settings match its hardware. */
#pragma once

#include "model/check.h"

extern const struct check doctor_check;

bool doctor_run(struct lead *lead);

/* worker.c */
extern const struct task_type doctor_task;
