/* How a finding, a check or a run came out. */
#pragma once

/* From best to worst, so that the greater of two is their joint status. */
enum status { STATUS_SKIP, STATUS_PASS, STATUS_WARN, STATUS_INCOMPLETE, STATUS_FAIL };

extern const char *const status_names[];

enum backend_kind { BACKEND_NCCL, BACKEND_HOST };

extern const char *const backend_names[];
