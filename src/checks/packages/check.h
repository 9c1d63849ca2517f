/* The packages check: whether Python has PyTorch and the plan's packages, and can use every GPU. */
#pragma once

#include "model/check.h"

extern const struct check packages_check;

bool packages_run(struct lead *lead);

/* judge.c */
void judge_packages(struct judge *judge);
void judge_add_packages_summary(struct text *line, const struct result *result);
