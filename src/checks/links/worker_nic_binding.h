/* Keeping one end of a link on its NIC, and confirming afterwards that the traffic went through that NIC. */
#pragma once

#include <stdio.h>

#include "checks/links/worker.h"

struct link_path {
    const char *node;
    const struct link_end_task *end;
    bool by_nccl;
    FILE *nccl_log; /* only where the log is the evidence */
};

/* In bytes. Negative where a counter could not be read. */
struct traffic {
    double sent, received;
};

/* Sets NCCL's variables, so call it before NCCL starts. It borrows `node` and `end`. */
void link_path_open(struct link_path *path, const char *node, const struct link_end_task *end, bool by_nccl);
/* NULL if the traffic of the test is confirmed. Otherwise why it is not, for the caller to free. */
char *link_path_doubt(const struct link_path *path, struct traffic tested, struct traffic counted);
/* Accepts one that is all zeroes. */
void link_path_close(struct link_path *path);
