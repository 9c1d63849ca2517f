/* Reaching a listener that has several addresses, of which only some may lead there. */
#pragma once

#include "net/control_conn.h"

struct connect_attempt;

/* Gets an open wire, which it must hand over or close; or NULL, and why the first address failed. The dial is gone. */
typedef void (*dial_done)(void *owner, struct control_conn *wire, const char *why);

/* `place` is {"name": the listener's, "at": [[address, port], ...]}. The addresses are tried in order, again and
 * again, for `within_s`. */
struct connect_attempt *connect_start(uv_loop_t *loop, const struct conn_params *terms, const json_t *place,
                                      double within_s, dial_done done, void *owner);
/* `done` is then never called. Accepts NULL. */
void connect_cancel(struct connect_attempt *dial);
