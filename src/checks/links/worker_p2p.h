/* Measures point-to-point latency and bandwidth between two ranks. Both ranks call the same function, with opposite
 * roles. */
#pragma once

#include "backend/backend.h"
#include "net/bootstrap.h"

struct p2p_test {
    const struct backend *backend;
    struct rank *rank;
    struct bootstrap *bootstrap;
    int64_t peer;
    double duration_s;     /* of one stream */
    double timeout_s;      /* for a peer that does not answer */
    int64_t message_bytes; /* the size of the largest message */
    bool duplex;           /* a stream goes in both directions at once */

    char *word; /* the buffer for small messages */
    char *buffer;
    int64_t buffer_bytes;
    int64_t sent_bytes, received_bytes; /* so far */
};

/* Call it once, after the rank is connected. */
bool p2p_prepare(struct p2p_test *p2p, struct error *err);
/* Makes one round trip, which opens the connection. */
bool p2p_connect(struct p2p_test *p2p, bool leads, struct error *err);
/* The leader gets half of the fastest round trip. Other work on the CPUs can't lengthen that figure. */
bool p2p_ping(struct p2p_test *p2p, bool leads, double *latency_us, struct error *err);
/* The receiver gets the rate. In a duplex stream both ranks also take the other role, and the slower direction sets the
 * rate of both. */
bool p2p_stream(struct p2p_test *p2p, bool sends, double *gbs, struct error *err);

enum { P2P_SLICES = 24 };
/* A burst is timed in P2P_SLICES equal slices. This returns the time of one slice, given when each one arrived. */
double p2p_slice_us(const double arrivals_us[P2P_SLICES]);
