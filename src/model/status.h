/* The status of a finding, a check or a run, and the kinds of back end. */
#pragma once

/* Sorted from best to worst, so MAX of two statuses gives the worse one. */
enum status { STATUS_SKIP, STATUS_PASS, STATUS_WARN, STATUS_INCOMPLETE, STATUS_FAIL };

extern const char *const status_names[];

enum backend_kind { BACKEND_NCCL, BACKEND_HOST };

extern const char *const backend_names[];
