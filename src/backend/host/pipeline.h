/* The host back end's pipeline. A rank's part in a collective is two numbered streams of chunks, one sent and one
 * received, with a few chunks of each in flight. An algorithm only has to describe each chunk. */
#pragma once

#include "backend/backend.h"
#include "backend/host/endpoint.h"

/* A chunk and the chunk that it is combined with fit a core's cache. WINDOW chunks in flight keep a link busy while one
 * is being reduced. */
enum { CHUNK_BYTES = 256 << 10, WINDOW = 4, SLOTS = 3 * WINDOW, SCRATCH_BYTES = (SLOTS + WINDOW + 1) * CHUNK_BYTES };

struct host_rank {
    struct endpoint *endpoint;
    char *scratch;
    real_list events_s;
    struct operation sends[WINDOW],
        receives[WINDOW]; /* kept here because the provider may still hold some after an error */
};

/* The sender and the receiver both skip a chunk with no bytes. */
struct outgoing {
    int64_t peer, bytes;
    const char *data; /* NULL passes on the partial result that its receive left in scratch */
    bool input;       /* it is this rank's input to a reduction, so it is multiplied by the rank's factor */
};

struct incoming {
    int64_t peer, bytes;
    char *data;        /* NULL leaves a partial result in scratch */
    const char *input; /* this rank's contribution, to be combined with it; or NULL */
};

struct pipeline {
    const struct call *call; /* for reductions */
    int64_t sends, receives;
    /* Send k waits for receive k - lag. The lag is at most WINDOW, or NO_LAG if sends don't depend on receives. */
    int64_t lag;
    struct outgoing (*outgoing)(const struct pipeline *pipeline, int64_t k);
    struct incoming (*incoming)(const struct pipeline *pipeline, int64_t k);
};

enum { NO_LAG = -1 };

bool pipeline_run(struct rank *rank, const struct pipeline *pipeline, struct error *err);
