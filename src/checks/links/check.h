/* The links check: the rate of every NIC, uplink and link between two GPUs. */
#pragma once

#include "model/check.h"

extern const struct check links_check;

bool links_run(struct lead *lead);

/* Members of the descriptor. */
void links_list_tests(struct table *table);
void links_metrics(const struct result *result, struct metric_list *metrics);
void links_section(struct page *page, const struct result *result);
void links_merge_retest(struct result *signoff, const struct result *retest);
void links_keep_inventory(struct inventory *now, struct inventory *before);
