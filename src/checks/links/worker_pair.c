#include "checks/links/worker_pair.h"

#include <string.h>

#include "base/clock.h"
#include "base/units.h"

enum { WORD_BYTES = 8, PINGS_PER_BATCH = 25, LEAST_PINGS = 100, MOST_PINGS = 300, GROWTH = 8, LEAP = 32 };
#define FIRST_SLICE_BYTES (4 * KIB)
#define MOST_SLICE_BYTES (1024 * GIB)

static void allow(const struct duet *duet, const char *doing, double work_s)
{
    duet->rank->deadline_s = clock_now_s() + duet->patience_s + work_s;
    duet->bootstrap->announce(duet->bootstrap, doing, duet->patience_s + work_s);
}

static bool pass(const struct duet *duet, bool sends, char *buffer, int64_t bytes, struct error *err)
{
    struct transfer transfer = {duet->rank, sends ? duet->peer : -1, sends ? -1 : duet->peer, buffer, buffer, bytes};
    return duet->backend->transfer(&transfer, 1, err);
}

static bool finish(const struct duet *duet, struct error *err)
{
    return duet->backend->wait(duet->rank, 1, err);
}

static bool round_trip(const struct duet *duet, bool leads, struct error *err)
{
    return pass(duet, leads, duet->word, WORD_BYTES, err) && pass(duet, !leads, duet->word, WORD_BYTES, err) &&
           finish(duet, err);
}

/* The leader's number goes to the other, and back as a receipt. */
static bool agree(const struct duet *duet, bool leads, int64_t *number, struct error *err)
{
    if ((leads && !duet->backend->write(duet->rank, duet->word, number, WORD_BYTES, err)) ||
        !round_trip(duet, leads, err))
        return false;
    const char *heard = leads ? (const char *)number : duet->backend->view(duet->rank, duet->word, WORD_BYTES, err);
    if (heard)
        memmove(number, heard, WORD_BYTES);
    return heard && ((*number >= 0 && *number <= MOST_SLICE_BYTES) ||
                     FAIL_AS(err, "collective-failed", "a message arrived garbled"));
}

bool duet_prepare(struct duet *duet, struct error *err)
{
    allow(duet, "allocating its buffers", 0);
    return duet->backend->allocate(duet->rank, 1, FIRST_SLICE_BYTES, &duet->word, err) &&
           duet->backend->reserve_marks(duet->rank, DUET_SLICES, err);
}

bool duet_greet(struct duet *duet, bool leads, struct error *err)
{
    allow(duet, "exchanging the first message", 0);
    return round_trip(duet, leads, err);
}

bool duet_ping(struct duet *duet, bool leads, double *latency_us, struct error *err)
{
    double started_s = clock_now_s(), quickest_s = INFINITY;
    for (int64_t done = PINGS_PER_BATCH, more = 1; more; done += PINGS_PER_BATCH) {
        allow(duet, "exchanging small messages", 0);
        for (int i = 0; i < PINGS_PER_BATCH; i++) {
            double sent_s = clock_now_s();
            duet->rank->deadline_s = sent_s + duet->patience_s;
            if (!round_trip(duet, leads, err))
                return false;
            quickest_s = fmin(quickest_s, clock_now_s() - sent_s);
        }
        double spent = (clock_now_s() - started_s) / duet->duration_s;
        more = done < MOST_PINGS && spent < (done < LEAST_PINGS ? 1 : 0.3);
        if (!agree(duet, leads, &more, err))
            return false;
    }
    *latency_us = leads ? quickest_s * 1e6 / 2 : *latency_us;
    return true;
}

static size_t most_punctual(const double *arrivals_us, size_t first, size_t end, double slice_us)
{
    size_t best = first;
    for (size_t i = first; i < end; i++)
        if (arrivals_us[i] - (double)i * slice_us < arrivals_us[best] - (double)best * slice_us)
            best = i;
    return best;
}

/* A busy CPU makes an arrival seem late and never early. So the slope is taken between the most punctual arrival of the
 * first third and that of the last. A stall of the link delays all that follow it, and counts in full. */
double duet_slice_us(const double arrivals_us[DUET_SLICES])
{
    size_t early = 1, late = DUET_SLICES - 1;
    double slice_us = 0;
    for (int pass = 0; pass < 3; pass++) {
        slice_us = (arrivals_us[late] - arrivals_us[early]) / (double)(late - early);
        early = most_punctual(arrivals_us, 1, DUET_SLICES / 3, slice_us);
        late = most_punctual(arrivals_us, DUET_SLICES - DUET_SLICES / 3, DUET_SLICES, slice_us);
    }
    return slice_us;
}

/* A duplex stream sends from one half of the buffer and receives into the other. */
static int64_t buffer_parts(const struct duet *duet)
{
    return duet->duplex ? 2 : 1;
}

static bool make_room(struct duet *duet, int64_t slice_bytes, struct error *err)
{
    int64_t bytes = MIN(buffer_parts(duet) * slice_bytes, duet->message_bytes);
    if (bytes <= duet->buffer_bytes)
        return true;
    duet->buffer_bytes = MIN(2 * bytes, duet->message_bytes);
    return duet->backend->allocate(duet->rank, 1, duet->buffer_bytes, &duet->buffer, err);
}

static bool swap(const struct duet *duet, int64_t bytes, struct error *err)
{
    struct transfer transfer = {duet->rank, duet->peer, duet->peer, duet->buffer, duet->buffer + duet->buffer_bytes / 2,
                                bytes};
    return duet->backend->transfer(&transfer, 1, err);
}

static bool burst(struct duet *duet, bool sends, int64_t slice_bytes, struct error *err)
{
    int64_t most_bytes = duet->message_bytes / buffer_parts(duet);
    for (size_t slice = 0; slice < DUET_SLICES; slice++) {
        for (int64_t left = slice_bytes; left > 0; left -= most_bytes) {
            int64_t bytes = MIN(left, most_bytes);
            if (!(duet->duplex ? swap(duet, bytes, err) : pass(duet, sends, duet->buffer, bytes, err)))
                return false;
        }
        if (!sends && !duet->backend->mark(duet->rank, slice, err))
            return false;
    }
    if (!finish(duet, err))
        return false;
    duet->sent_bytes += sends || duet->duplex ? DUET_SLICES * slice_bytes : 0;
    duet->received_bytes += !sends || duet->duplex ? DUET_SLICES * slice_bytes : 0;
    return true;
}

/* Bursts grow until one shows the rate, and the next is then sized to last the whole duration. `next_bytes` is the next
 * one's slice, or 0. */
static bool weigh_burst(const struct duet *duet, int64_t slice_bytes, double *gbs, int64_t *next_bytes,
                        struct error *err)
{
    double arrivals_us[DUET_SLICES] = {0};
    for (size_t slice = 1; slice < DUET_SLICES; slice++)
        if (!duet->backend->between_marks(duet->rank, 0, slice, &arrivals_us[slice], err))
            return false;
    double slice_us = fmax(duet_slice_us(arrivals_us), 1e-3), share = slice_us * DUET_SLICES / (duet->duration_s * 1e6);
    double next = share >= 0.6 ? 0 : (double)slice_bytes * (share < 1.0 / LEAP ? GROWTH : 1 / share);
    *gbs = (double)slice_bytes / slice_us / 1e3;
    *next_bytes = next > (double)MOST_SLICE_BYTES ? 0 : (int64_t)next / WORD_BYTES * WORD_BYTES;
    return true;
}

bool duet_stream(struct duet *duet, bool sends, double *gbs, struct error *err)
{
    for (int64_t slice_bytes = FIRST_SLICE_BYTES; slice_bytes;) {
        allow(duet, sends ? "sending" : "receiving", (slice_bytes == FIRST_SLICE_BYTES ? 0 : 20) * duet->duration_s);
        /* The round trip keeps the sender from starting before the receiver's clock can see it. */
        if (!make_room(duet, slice_bytes, err) || !round_trip(duet, !sends, err) ||
            !burst(duet, sends, slice_bytes, err) ||
            (!sends && !weigh_burst(duet, slice_bytes, gbs, &slice_bytes, err)) ||
            !agree(duet, !sends, &slice_bytes, err))
            return false;
    }
    return true;
}
