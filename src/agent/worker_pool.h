/* An agent's workers. The pool starts them, passes their messages on, and kills those that miss a deadline. Only the
 * workers touch a GPU or a fabric, so the agent cannot hang on one. */
#pragma once

#include <uv.h>

#include "agent/cleanup.h"

struct worker_pool;

/* `to_lead` is only called from the event loop, and never from within the functions below. */
struct worker_pool *worker_pool_create(uv_loop_t *loop, struct cleanup *cleanup,
                                       void (*to_lead)(void *owner, const struct message *message), void *owner);
/* Takes a message from the lead. New workers search the folder `libraries` first, unless it is NULL. */
void worker_pool_on_message(struct worker_pool *pool, const struct message *message, const char *libraries);
void worker_pool_stop_all(struct worker_pool *pool);
bool worker_pool_is_idle(const struct worker_pool *pool);
/* The pool must be idle. */
void worker_pool_destroy(struct worker_pool *pool);
