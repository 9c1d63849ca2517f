/* The gpu check: a burn-in of each GPU by itself. */
#pragma once

#include "base/map.h"
#include "model/check.h"

extern const struct check gpu_check;

bool gpu_run(struct lead *lead);

struct gpu_plan;

/* Tests all the GPUs of all usable nodes at once, or their CPUs with the host back end. False ends the run. */
bool gpu_burn_in_all(struct lead *lead, const struct gpu_plan *plan, bool only_load);
/* Adds the nodes on which a GPU was not tested because another process was using it. */
void gpu_find_busy_nodes(const struct lead *lead, struct set *busy);

/* Members of the descriptor. */
void gpu_list_tests(struct table *table);
void gpu_summarize(struct text *line, const struct result *result);
void gpu_metrics(const struct result *result, struct metric_list *metrics);
void gpu_section(struct page *page, const struct result *result);
