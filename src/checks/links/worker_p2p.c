#include "checks/links/worker_p2p.h"

#include <string.h>

#include "base/clock.h"
#include "base/units.h"

enum { WORD_BYTES = 8, PINGS_PER_BATCH = 25, MIN_PINGS = 100, MAX_PINGS = 300, GROWTH = 8, MAX_GROWTH = 32 };
#define FIRST_SLICE_BYTES (4 * KIB)
#define MAX_SLICE_BYTES (1024 * GIB)

static void start_step(const struct p2p_test *p2p, const char *doing, double work_s)
{
    p2p->rank->deadline_s = clock_now_s() + p2p->timeout_s + work_s;
    p2p->bootstrap->announce(p2p->bootstrap, doing, p2p->timeout_s + work_s);
}

static bool send_or_receive(const struct p2p_test *p2p, bool sends, char *buffer, int64_t bytes, struct error *err)
{
    struct transfer transfer = {p2p->rank, sends ? p2p->peer : -1, sends ? -1 : p2p->peer, buffer, buffer, bytes};
    return p2p->backend->transfer(&transfer, 1, err);
}

static bool wait_for_transfers(const struct p2p_test *p2p, struct error *err)
{
    return p2p->backend->wait(p2p->rank, 1, err);
}

static bool round_trip(const struct p2p_test *p2p, bool leads, struct error *err)
{
    return send_or_receive(p2p, leads, p2p->word, WORD_BYTES, err) &&
           send_or_receive(p2p, !leads, p2p->word, WORD_BYTES, err) && wait_for_transfers(p2p, err);
}

/* Sends the leader's number to the other rank, which sends it back as an acknowledgement. */
static bool share_number(const struct p2p_test *p2p, bool leads, int64_t *number, struct error *err)
{
    if ((leads && !p2p->backend->write(p2p->rank, p2p->word, number, WORD_BYTES, err)) || !round_trip(p2p, leads, err))
        return false;
    const char *received = leads ? (const char *)number : p2p->backend->view(p2p->rank, p2p->word, WORD_BYTES, err);
    if (received)
        memmove(number, received, WORD_BYTES);
    return received && ((*number >= 0 && *number <= MAX_SLICE_BYTES) ||
                        FAIL_AS(err, "collective-failed", "a message arrived corrupted"));
}

bool p2p_prepare(struct p2p_test *p2p, struct error *err)
{
    start_step(p2p, "allocating its buffers", 0);
    return p2p->backend->allocate(p2p->rank, 1, FIRST_SLICE_BYTES, &p2p->word, err) &&
           p2p->backend->reserve_events(p2p->rank, P2P_SLICES, err);
}

bool p2p_connect(struct p2p_test *p2p, bool leads, struct error *err)
{
    start_step(p2p, "exchanging the first message", 0);
    return round_trip(p2p, leads, err);
}

bool p2p_ping(struct p2p_test *p2p, bool leads, double *latency_us, struct error *err)
{
    double started_s = clock_now_s(), fastest_s = INFINITY;
    for (int64_t done = PINGS_PER_BATCH, more = 1; more; done += PINGS_PER_BATCH) {
        start_step(p2p, "exchanging small messages", 0);
        for (int i = 0; i < PINGS_PER_BATCH; i++) {
            double sent_s = clock_now_s();
            p2p->rank->deadline_s = sent_s + p2p->timeout_s;
            if (!round_trip(p2p, leads, err))
                return false;
            fastest_s = fmin(fastest_s, clock_now_s() - sent_s);
        }
        double spent = (clock_now_s() - started_s) / p2p->duration_s;
        more = done < MAX_PINGS && spent < (done < MIN_PINGS ? 1 : 0.3);
        if (!share_number(p2p, leads, &more, err))
            return false;
    }
    *latency_us = leads ? fastest_s * 1e6 / 2 : *latency_us;
    return true;
}

static size_t least_delayed(const double *arrivals_us, size_t first, size_t end, double slice_us)
{
    size_t best = first;
    for (size_t i = first; i < end; i++)
        if (arrivals_us[i] - (double)i * slice_us < arrivals_us[best] - (double)best * slice_us)
            best = i;
    return best;
}

/* A busy CPU can make an arrival look late, but never early. So the slope is taken between the least delayed arrival of
 * the first third and that of the last third. A stall of the link delays all later arrivals, so it counts in full. */
double p2p_slice_us(const double arrivals_us[P2P_SLICES])
{
    size_t early = 1, late = P2P_SLICES - 1;
    double slice_us = 0;
    for (int pass = 0; pass < 3; pass++) {
        slice_us = (arrivals_us[late] - arrivals_us[early]) / (double)(late - early);
        early = least_delayed(arrivals_us, 1, P2P_SLICES / 3, slice_us);
        late = least_delayed(arrivals_us, P2P_SLICES - P2P_SLICES / 3, P2P_SLICES, slice_us);
    }
    return slice_us;
}

/* A duplex stream sends from one half of the buffer and receives into the other. */
static int64_t buffer_parts(const struct p2p_test *p2p)
{
    return p2p->duplex ? 2 : 1;
}

static bool grow_buffer(struct p2p_test *p2p, int64_t slice_bytes, struct error *err)
{
    int64_t bytes = MIN(buffer_parts(p2p) * slice_bytes, p2p->message_bytes);
    if (bytes <= p2p->buffer_bytes)
        return true;
    p2p->buffer_bytes = MIN(2 * bytes, p2p->message_bytes);
    return p2p->backend->allocate(p2p->rank, 1, p2p->buffer_bytes, &p2p->buffer, err);
}

static bool send_and_receive(const struct p2p_test *p2p, int64_t bytes, struct error *err)
{
    struct transfer transfer = {p2p->rank, p2p->peer, p2p->peer, p2p->buffer, p2p->buffer + p2p->buffer_bytes / 2,
                                bytes};
    return p2p->backend->transfer(&transfer, 1, err);
}

static bool burst(struct p2p_test *p2p, bool sends, int64_t slice_bytes, struct error *err)
{
    int64_t most_bytes = p2p->message_bytes / buffer_parts(p2p);
    for (size_t slice = 0; slice < P2P_SLICES; slice++) {
        for (int64_t left = slice_bytes; left > 0; left -= most_bytes) {
            int64_t bytes = MIN(left, most_bytes);
            if (!(p2p->duplex ? send_and_receive(p2p, bytes, err)
                              : send_or_receive(p2p, sends, p2p->buffer, bytes, err)))
                return false;
        }
        if (!sends && !p2p->backend->record_event(p2p->rank, slice, err))
            return false;
    }
    if (!wait_for_transfers(p2p, err))
        return false;
    p2p->sent_bytes += sends || p2p->duplex ? P2P_SLICES * slice_bytes : 0;
    p2p->received_bytes += !sends || p2p->duplex ? P2P_SLICES * slice_bytes : 0;
    return true;
}

/* Bursts grow until one is long enough to show the rate. The next is then sized to last the whole duration.
 * `next_bytes` gets the size of the next burst's slices, or 0 if this burst was the last. */
static bool measure_burst(const struct p2p_test *p2p, int64_t slice_bytes, double *gbs, int64_t *next_bytes,
                          struct error *err)
{
    double arrivals_us[P2P_SLICES] = {0};
    for (size_t slice = 1; slice < P2P_SLICES; slice++)
        if (!p2p->backend->time_between_events(p2p->rank, 0, slice, &arrivals_us[slice], err))
            return false;
    double slice_us = fmax(p2p_slice_us(arrivals_us), 1e-3), share = slice_us * P2P_SLICES / (p2p->duration_s * 1e6);
    double next = share >= 0.6 ? 0 : (double)slice_bytes * (share < 1.0 / MAX_GROWTH ? GROWTH : 1 / share);
    *gbs = (double)slice_bytes / slice_us / 1e3;
    *next_bytes = next > (double)MAX_SLICE_BYTES ? 0 : (int64_t)next / WORD_BYTES * WORD_BYTES;
    return true;
}

bool p2p_stream(struct p2p_test *p2p, bool sends, double *gbs, struct error *err)
{
    for (int64_t slice_bytes = FIRST_SLICE_BYTES; slice_bytes;) {
        start_step(p2p, sends ? "sending" : "receiving", (slice_bytes == FIRST_SLICE_BYTES ? 0 : 20) * p2p->duration_s);
        /* The round trip keeps the sender from starting before the receiver's clock can see it. */
        if (!grow_buffer(p2p, slice_bytes, err) || !round_trip(p2p, !sends, err) ||
            !burst(p2p, sends, slice_bytes, err) ||
            (!sends && !measure_burst(p2p, slice_bytes, gbs, &slice_bytes, err)) ||
            !share_number(p2p, !sends, &slice_bytes, err))
            return false;
    }
    return true;
}
