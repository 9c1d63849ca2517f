/* The soak check: rounds of compute and collectives for a given time, to find faults that come and go. */
#pragma once

#include "model/check.h"

extern const struct check soak_check;

bool soak_run(struct lead *lead);

struct catalog;

/* judge.c */
/* The findings of one round's GPU tests and sweeps. `result` is overwritten. */
void judge_round(const struct facts *facts, const struct catalog *catalog, struct result *result);
void judge_soak(struct judge *judge);
void judge_add_soak_summary(struct text *line, const struct result *result);

/* Members of the descriptor. */
void soak_list_tests(struct table *table);
void soak_metrics(const struct result *result, struct metric_list *metrics);
void soak_section(struct page *page, const struct result *result);
void soak_merge_retest(struct result *signoff, const struct result *retest);
void soak_drop_repaired(struct result *signoff);
