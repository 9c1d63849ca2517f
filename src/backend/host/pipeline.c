#include "backend/host/pipeline.h"

#include "backend/host/reduce.h"

/* Chunks are posted and retired in order, so four counts are the whole state. */
struct progress {
    struct host_rank *host;
    const struct flow *flow;
    int64_t sends_posted, sends_done, receives_posted, receives_done;
};

static char *receive_slot(const struct progress *at, int64_t k)
{
    return at->host->scratch + k % SLOTS * CHUNK_BYTES;
}

/* Where a send's scaled input lives; the slot after those is for the input of the chunk being combined. */
static char *scaled_slot(const struct progress *at, int64_t slot)
{
    return at->host->scratch + (SLOTS + slot) * CHUNK_BYTES;
}

static int64_t elements(const struct flow *flow, int64_t bytes)
{
    return bytes / datatype_traits[flow->call->type].bytes;
}

static bool may_receive(const struct progress *at)
{
    const struct flow *flow = at->flow;
    int64_t k = at->receives_posted;
    /* The chunk that had this slot before must have been passed on. */
    bool slot_free = flow->lag == NO_LAG || at->sends_done == flow->sends || k - SLOTS + flow->lag < at->sends_done;
    return k < flow->receives && k < at->receives_done + WINDOW && slot_free;
}

static bool may_send(const struct progress *at)
{
    const struct flow *flow = at->flow;
    int64_t k = at->sends_posted;
    return k < flow->sends && k < at->sends_done + WINDOW && (flow->lag == NO_LAG || k - flow->lag < at->receives_done);
}

static enum post post_receive(const struct progress *at, struct error *err)
{
    int64_t k = at->receives_posted;
    struct incoming chunk = at->flow->incoming(at->flow, k);
    struct operation *operation = &at->host->receives[k % WINDOW];
    operation->done = true;
    if (chunk.bytes <= 0)
        return POSTED;
    char *landing = chunk.input ? receive_slot(at, k) : chunk.data;
    return endpoint_receive(at->host->endpoint, chunk.peer, landing, chunk.bytes, operation, err);
}

static enum post post_send(const struct progress *at, struct error *err)
{
    const struct flow *flow = at->flow;
    int64_t k = at->sends_posted;
    struct outgoing chunk = flow->outgoing(flow, k);
    struct operation *operation = &at->host->sends[k % WINDOW];
    operation->done = true;
    if (chunk.bytes <= 0)
        return POSTED;
    const char *data = chunk.data ? chunk.data : receive_slot(at, k - flow->lag);
    if (chunk.input && reduce_scales(flow->call)) {
        reduce_prepare(flow->call, scaled_slot(at, k % WINDOW), data, elements(flow, chunk.bytes));
        data = scaled_slot(at, k % WINDOW);
    }
    return endpoint_send(at->host->endpoint, chunk.peer, data, chunk.bytes, operation, err);
}

static void retire_receive(struct progress *at)
{
    const struct flow *flow = at->flow;
    int64_t k = at->receives_done++;
    struct incoming chunk = flow->incoming(flow, k);
    if (chunk.bytes <= 0 || !chunk.input)
        return;
    int64_t count = elements(flow, chunk.bytes);
    const char *input = chunk.input;
    if (reduce_scales(flow->call)) {
        reduce_prepare(flow->call, scaled_slot(at, WINDOW), input, count);
        input = scaled_slot(at, WINDOW);
    }
    reduce_combine(flow->call, chunk.data ? chunk.data : receive_slot(at, k), receive_slot(at, k), input, count);
    if (chunk.data)
        reduce_finish(flow->call, chunk.data, count);
}

bool flow_run(struct rank *rank, const struct flow *flow, struct error *err)
{
    struct host_rank *host = rank->state;
    struct progress at = {.host = host, .flow = flow};
    while (at.sends_done < flow->sends || at.receives_done < flow->receives) {
        enum post outcome = POSTED;
        while (may_receive(&at) && (outcome = post_receive(&at, err)) == POSTED)
            at.receives_posted++;
        while (outcome != POST_FAILED && may_send(&at) && (outcome = post_send(&at, err)) == POSTED)
            at.sends_posted++;
        if (outcome == POST_FAILED)
            return false;

        int64_t retired = at.sends_done + at.receives_done;
        while (at.sends_done < at.sends_posted && host->sends[at.sends_done % WINDOW].done)
            at.sends_done++;
        /* One at a time, so that its result goes out before the next is reduced. */
        if (at.receives_done < at.receives_posted && host->receives[at.receives_done % WINDOW].done)
            retire_receive(&at);
        if (at.sends_done + at.receives_done == retired && !endpoint_progress(host->endpoint, rank->deadline_s, err))
            return false;
    }
    return true;
}
