/* A node's agent. It starts workers with a deadline, relays their messages, and kills those that overrun. It never
 * touches a GPU or a fabric itself, so it can't hang on one. */
#pragma once

#include <uv.h>

#include "agent/cleanup.h"

struct worker_pool;

/* `to_lead` borrows its message, and is only ever called from the event loop. */
struct worker_pool *worker_pool_create(uv_loop_t *loop, struct cleanup *cleanup,
                                       void (*to_lead)(void *owner, json_t *message), void *owner);
/* A message of the lead's, which is borrowed. Workers search the folder `libraries` first, unless it is NULL. */
void worker_pool_on_message(struct worker_pool *pool, json_t *message, const char *libraries);
void worker_pool_stop_all(struct worker_pool *pool);
bool worker_pool_is_idle(const struct worker_pool *pool);
/* Once every worker has ended. */
void worker_pool_destroy(struct worker_pool *pool);
