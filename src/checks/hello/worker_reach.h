/* Whether this node resolves other nodes' names, and reaches their agents. */
#pragma once

#include "model/inventory.h"
#include "net/control_conn.h"

/* `peers` is [{node, host, place}]. They are all tried at once, for the terms' silence at most. */
void reach_peers(const struct conn_params *terms, const json_t *peers, struct inventory *node);
