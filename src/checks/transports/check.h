/* The transports check: all_reduce over NVLink, over RDMA and over sockets, each by itself. */
#pragma once

#include "model/check.h"
#include "model/sweep.h"

extern const struct check transports_check;

bool transports_run(struct lead *lead);

/* judge.c */
bool result_has_transport(const struct result *result, enum transport transport);
void judge_untried_transports(struct judge *judge);
