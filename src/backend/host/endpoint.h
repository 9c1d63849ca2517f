/* A libfabric endpoint that exchanges reliable, tagged messages with each rank of a group.
 *
 * Between two ranks, the nth send matches the nth receive, and both have the same size. Every buffer is registered and
 * every operation has its own context, because the verbs and efa providers require both. */
#pragma once

#include "backend/backend.h"
#include "dl/libfabric.h"

struct endpoint;

/* One send or receive. It must stay where it is until `done`. */
struct operation {
    struct fi_context2 context; /* the provider writes in it */
    bool done;
};

enum post { POST_FAILED, POST_LATER, POSTED };

struct endpoint *endpoint_create(const struct rank *rank, struct error *err);
/* Accepts NULL. */
void endpoint_destroy(struct endpoint *endpoint);
/* Such as "libfabric 1.17 shm". */
const char *endpoint_description(const struct endpoint *endpoint);

bool endpoint_is_tcp(const struct endpoint *endpoint);
bool endpoint_is_verbs(const struct endpoint *endpoint);

json_t *endpoint_address(struct endpoint *endpoint, struct error *err);
bool endpoint_connect(struct endpoint *endpoint, const json_t *addresses, int64_t me, struct error *err);
/* Zeroed memory that can be sent from and received into, until the endpoint is destroyed. */
char *endpoint_allocate(struct endpoint *endpoint, int64_t bytes, struct error *err);

/* POST_LATER means that a queue is full or the receiver is not ready. Repeat the call after endpoint_progress, and
 * before any other call of the same function. */
enum post endpoint_send(struct endpoint *endpoint, int64_t to, const char *data, int64_t bytes,
                        struct operation *operation, struct error *err);
enum post endpoint_receive(struct endpoint *endpoint, int64_t from, char *data, int64_t bytes,
                           struct operation *operation, struct error *err);
/* Marks finished operations as done. While nothing finishes, it first polls and then sleeps, for longer each time.
 * After the deadline it fails with the cause `rank-hung`. */
bool endpoint_progress(struct endpoint *endpoint, double deadline_s, struct error *err);
