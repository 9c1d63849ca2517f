/* Where a listener may be reached. A node has several addresses, and a peer may have a route to only some of them. */
#pragma once

#include "base/shape.h"

struct listen_addrs {
    char *name;                    /* the listener's. It goes into the connection's keys */
    string_list addresses;         /* numeric, in the order in which to try them */
    int64_t first_port, last_port; /* they are equal if the listener's port is known */
};

extern const struct shape listen_addrs_shape;

void listen_addrs_free(struct listen_addrs *addrs);
