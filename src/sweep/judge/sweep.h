/* Judging sweeps, for every check that runs them and for `bench` and `analyze`. */
#pragma once

#include "judge/findings.h"

/* result.c */
/* Copies the sweeps into the result, and lists the checks that they belong to. */
void sweeps_open_result(struct judge *judge);
void sweeps_judge(struct judge *judge);

/* sweep.c: adds the sweep's findings, and fills in the members that the judge sets. */
void judge_sweep(struct judge *judge, struct sweep *sweep);
/* failures.c: why a sweep's workers did not finish. */
void judge_worker_stops(struct judge *judge, const struct sweep *sweep, const char *label);
/* transports.c: returns false if the sweep may have measured another path than the intended one. */
bool judge_forced_transport(struct judge *judge, const struct sweep *sweep, bool has_nvlink);

/* nccl_paths.c: the first two also fill in the members of the paths that the judge sets. */
/* Returns the status even if an earlier sweep has already added the same finding. */
enum status judge_sweep_paths(struct judge *judge, struct sweep *sweep, const char *label, const struct gpu_model *gpu);
/* Judges the paths that a log shows outside its tables. */
void judge_paths_outside_tables(struct judge *judge);
/* Whether NCCL sent data between nodes, and used only sockets for it. */
bool result_used_only_tcp(const struct result *result);

/* latency.c */
void sweep_find_latency(struct sweep *sweep);
void judge_latency(struct judge *judge, struct sweep *sweep, const struct gpu_model *gpu);

/* table.c */
void sweeps_list_tests(struct table *table);

/* unmeasured.c: each finds limits of the plan that no sweep was compared with. */
/* --min-busbw, and the limits directly under `expect`. */
void sweeps_judge_unmeasured(struct judge *judge);
/* `limits` is the plan's expect.single-node or expect.multi-node, whichever belongs to the check. */
void judge_unmet_sweep_limits(struct judge *judge, int check, const struct check_limits *limits);
