/* Latency and bandwidth between two ranks. Both call the same function, with opposite roles. */
#pragma once

#include "backend/backend.h"
#include "net/bootstrap.h"

struct duet {
    const struct backend *backend;
    struct rank *rank;
    struct bootstrap *bootstrap;
    int64_t peer;
    double duration_s;     /* of a stream */
    double patience_s;     /* with a peer that does not answer */
    int64_t message_bytes; /* the largest */
    bool duplex;           /* a stream goes in both directions at once */

    char *word, *buffer;
    int64_t buffer_bytes;
    int64_t sent_bytes, received_bytes; /* so far */
};

/* Once, after the rank is connected. */
bool duet_prepare(struct duet *duet, struct error *err);
/* One round trip, which makes the connection. */
bool duet_greet(struct duet *duet, bool leads, struct error *err);
/* The leader learns half of the quickest round trip, which other work on the CPUs can't lengthen. */
bool duet_ping(struct duet *duet, bool leads, double *latency_us, struct error *err);
/* The receiver learns the rate. In a duplex stream both ranks also take the other role, and the slower direction sets
 * the rate of both. */
bool duet_stream(struct duet *duet, bool sends, double *gbs, struct error *err);

enum { DUET_SLICES = 24 };
/* The time that a slice takes, from when each had arrived. */
double duet_slice_us(const double arrivals_us[DUET_SLICES]);
