/* A toy check, which reads the speed of each node's fan. It is the example of CONTRIBUTING.md, and
 * tests/system/test_toy_check.py builds it into a copy of the source. */
#pragma once

#include "model/check.h"

extern const struct check fans_check;

/* run.c */
bool fans_run(struct lead *lead);
/* worker.c */
extern const struct task_type fans_task_type;
/* judge.c */
void fans_judge(struct judge *judge);
void fans_list_tests(struct table *table);
/* report.c */
void fans_summarize(struct text *line, const struct result *result);
void fans_section(struct page *page, const struct result *result);
