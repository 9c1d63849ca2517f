/* The hello check: what each node has, and whether the nodes reach each other. */
#pragma once

#include "model/check.h"

extern const struct check hello_check;

bool hello_run(struct lead *lead);

/* worker.c */
extern const struct task_type probe_task, profile_task;

/* judge_nodes.c, judge_nics.c and judge_reach.c */
void judge_nodes(struct judge *judge);
void judge_nics(struct judge *judge);
void judge_reach(struct judge *judge);
