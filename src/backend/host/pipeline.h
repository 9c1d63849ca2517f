/* The host back end's pipeline: a rank's part in a collective as two numbered streams of chunks, one sent and one
 * received, with a few of each in flight. An algorithm only says what each chunk is. */
#pragma once

#include "backend/backend.h"
#include "backend/host/endpoint.h"

/* A chunk and its partner fit a core's cache, and the window keeps a link busy while one is being reduced. */
enum { CHUNK_BYTES = 256 << 10, WINDOW = 4, SLOTS = 3 * WINDOW, SCRATCH_BYTES = (SLOTS + WINDOW + 1) * CHUNK_BYTES };

struct host_rank {
    struct endpoint *endpoint;
    char *scratch;
    real_list marks_s;
    struct operation sends[WINDOW], receives[WINDOW]; /* here, since an error leaves some in the provider's hands */
};

/* One with no bytes is passed over, on both sides. */
struct outgoing {
    int64_t peer, bytes;
    const char *data; /* NULL passes on the partial result that its receive left in scratch */
    bool input;       /* it is this rank's contribution to a reduction, and so takes the rank's factor */
};

struct incoming {
    int64_t peer, bytes;
    char *data;        /* NULL leaves a partial result in scratch */
    const char *input; /* this rank's contribution, to be combined with it; or NULL */
};

struct flow {
    const struct call *call; /* for reductions */
    int64_t sends, receives;
    /* Send k waits for receive k - lag, which is at most WINDOW. NO_LAG if sends don't depend on receives. */
    int64_t lag;
    struct outgoing (*outgoing)(const struct flow *flow, int64_t k);
    struct incoming (*incoming)(const struct flow *flow, int64_t k);
};

enum { NO_LAG = -1 };

bool flow_run(struct rank *rank, const struct flow *flow, struct error *err);
