/* The gpu check: a burn-in of each GPU by itself. */
#pragma once

#include "model/check.h"

extern const struct check gpu_check;

bool gpu_run(struct lead *lead);

struct gpu_plan;

/* Tests every GPU of every usable node at once, or in host memory each node's CPUs. False ends the run. */
bool burn_all(struct lead *lead, const struct gpu_plan *plan, bool only_load);
/* The set of nodes on which another process kept a GPU from its test. */
json_t *burn_busy_nodes(const struct lead *lead);

/* Members of the descriptor. */
void gpu_list_tests(struct table *table);
void gpu_metrics(const struct result *result, struct metric_list *metrics);
void gpu_section(struct page *page, const struct result *result);
