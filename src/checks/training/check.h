/* The training check: a real model, trained on each node by itself and then on all of them. */
#pragma once

#include "model/check.h"

extern const struct check training_check;

bool training_run(struct lead *lead);

/* Members of the descriptor. */
void training_list_tests(struct table *table);
void training_metrics(const struct result *result, struct metric_list *metrics);
void training_section(struct page *page, const struct result *result);
void training_merge_retest(struct result *signoff, const struct result *retest);
void training_drop_repaired(struct result *signoff);
