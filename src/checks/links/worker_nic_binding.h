/* Binds one end of a link to its NIC, and confirms afterwards that the traffic went through that NIC. */
#pragma once

#include <stdio.h>

#include "checks/links/task.h"

struct nic_binding {
    const char *node;
    const struct link_end_task *end;
    bool by_nccl;
    FILE *nccl_log; /* NULL unless the log is the only evidence */
};

/* Bytes in each direction. Negative if a counter could not be read. */
struct traffic {
    double sent, received;
};

/* Sets NCCL's variables, so call it before NCCL starts. It borrows `node` and `end`. */
void nic_binding_open(struct nic_binding *binding, const char *node, const struct link_end_task *end, bool by_nccl);
/* Returns NULL if the test's traffic went through the NIC. Otherwise it returns why that is not certain, for the caller
 * to free. */
char *nic_binding_verify(const struct nic_binding *binding, struct traffic tested, struct traffic counted);
/* It also accepts a binding that is all zeroes. */
void nic_binding_close(struct nic_binding *binding);
