/* Connects to a listener by trying each of its addresses in turn. */
#pragma once

#include "net/control_conn.h"
#include "net/listen_addrs.h"

struct connect_attempt;

/* Gets an open connection, which it must hand over or close. After a failure it gets NULL, and the first address with
 * its error. The attempt must no longer be used. */
typedef void (*connect_done)(void *owner, struct control_conn *conn, const char *why);

/* Tries the addresses in order, again and again, for `within_s`. It copies `params` and `addrs`. */
struct connect_attempt *connect_start(uv_loop_t *loop, const struct conn_params *params,
                                      const struct listen_addrs *addrs, double within_s, connect_done done,
                                      void *owner);
/* `done` is then never called. Accepts NULL. */
void connect_cancel(struct connect_attempt *attempt);
