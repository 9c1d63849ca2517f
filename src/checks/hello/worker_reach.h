/* Tests whether this node resolves other nodes' names, and can connect to their agents. */
#pragma once

#include "checks/hello/worker.h"
#include "net/control_conn.h"

/* Tries all the peers at once, for at most the `silence_s` of `params`. It adds the results to the node's `peers`. */
void reach_peers(const struct conn_params *params, const probe_peer_list *peers, struct inventory *node);
