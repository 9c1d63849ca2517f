#include "backend/host/algorithms.h"

#include <string.h>

#include "backend/host/pipeline.h"
#include "backend/host/reduce.h"

/* Up to this size, the time of all_reduce depends on its number of steps. Recursive doubling takes log n steps, and the
 * ring takes 2(n-1). */
enum { DOUBLING_BYTES = 16 << 10 };
/* The largest MTU of InfiniBand and RoCE. */
#define PACKET_BYTES ((int64_t)4096)

static int64_t chunks_in(int64_t bytes)
{
    return (bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
}

static int64_t chunk_bytes(int64_t bytes, int64_t chunk)
{
    return MIN(bytes - chunk * CHUNK_BYTES, CHUNK_BYTES);
}

static int64_t call_bytes(const struct call *call)
{
    return call->count * datatype_traits[call->type].bytes;
}

/* The rank `distance` places along the ring. */
static int64_t ring_neighbor(const struct rank *rank, int64_t distance)
{
    return ((rank->index + distance) % rank->peers + rank->peers) % rank->peers;
}

static void copy_unless_same(char *to, const char *from, int64_t bytes)
{
    if (to != from)
        memcpy(to, from, (size_t)bytes);
}

/* Point to point. */

struct exchange {
    struct pipeline pipeline;
    struct transfer transfer;
    int64_t piece_bytes;
};

static struct outgoing exchange_outgoing(const struct pipeline *pipeline, int64_t k)
{
    const struct exchange *exchange = (const struct exchange *)pipeline;
    int64_t offset = k * exchange->piece_bytes;
    return (struct outgoing){exchange->transfer.to, MIN(exchange->transfer.bytes - offset, exchange->piece_bytes),
                             exchange->transfer.send + offset, false};
}

static struct incoming exchange_incoming(const struct pipeline *pipeline, int64_t k)
{
    const struct exchange *exchange = (const struct exchange *)pipeline;
    int64_t offset = k * exchange->piece_bytes;
    return (struct incoming){exchange->transfer.from, MIN(exchange->transfer.bytes - offset, exchange->piece_bytes),
                             exchange->transfer.receive + offset, NULL};
}

static bool transfer_in_pieces(const struct transfer *transfer, int64_t piece_bytes, struct error *err)
{
    if (transfer->to == transfer->rank->index) {
        copy_unless_same(transfer->receive, transfer->send, transfer->bytes);
        return true;
    }
    int64_t pieces = (transfer->bytes + piece_bytes - 1) / piece_bytes;
    struct exchange exchange = {{NULL, transfer->to < 0 ? 0 : pieces, transfer->from < 0 ? 0 : pieces, NO_LAG,
                                 exchange_outgoing, exchange_incoming},
                                *transfer,
                                piece_bytes};
    return pipeline_run(transfer->rank, &exchange.pipeline, err);
}

static bool algorithm_transfer(const struct transfer *transfer, struct error *err)
{
    return transfer_in_pieces(transfer, CHUNK_BYTES, err);
}

/* Soft-RoCE restarts its retransmission timer only on an acknowledgement that leaves another message in flight. With
 * one message at a time, the timer expires on a healthy link, and the retransmission lowers the measured rate by 6%. So
 * over verbs, anything longer than a packet is sent as at least two messages. */
bool algorithm_stream(const struct transfer *transfer, struct error *err)
{
    int64_t half_bytes = (transfer->bytes / (2 * PACKET_BYTES) + 1) * PACKET_BYTES;
    bool verbs = endpoint_is_verbs(((struct host_rank *)transfer->rank->state)->endpoint);
    return transfer_in_pieces(transfer, verbs ? MIN(half_bytes, CHUNK_BYTES) : CHUNK_BYTES, err);
}

/* Rings. The data is one block for each rank. In step s a rank sends block (me - 1 - s) and receives the one before
 * it: n-1 steps reduce each block onto its own rank, and n-1 more hand the blocks around. A few chunks of each block
 * go through all the steps together before the next few start, which bounds the partial results. */

struct ring {
    struct pipeline pipeline;
    int64_t block_bytes, total_bytes, first_step, steps, width;
};

struct ring_chunk {
    int64_t step, offset, offset_in_block, bytes;
};

static struct ring_chunk ring_chunk(const struct ring *ring, int64_t k, int64_t behind)
{
    int64_t step = ring->first_step + k / ring->width % ring->steps;
    int64_t chunk = k / ring->width / ring->steps * ring->width + k % ring->width;
    int64_t start = ring_neighbor(ring->pipeline.call->rank, -behind - step) * ring->block_bytes;
    int64_t bytes = chunk_bytes(MIN(ring->block_bytes, ring->total_bytes - start), chunk);
    return bytes > 0 ? (struct ring_chunk){step, start + chunk * CHUNK_BYTES, chunk * CHUNK_BYTES, bytes}
                     : (struct ring_chunk){.step = step};
}

static struct outgoing ring_outgoing(const struct pipeline *pipeline, int64_t k)
{
    const struct call *call = pipeline->call;
    struct ring_chunk chunk = ring_chunk((const struct ring *)pipeline, k, 1);
    const char *data = chunk.step == 0                      ? call->send + chunk.offset
                       : chunk.step < call->rank->peers - 1 ? NULL
                                                            : call->receive + chunk.offset;
    return (struct outgoing){ring_neighbor(call->rank, 1), chunk.bytes, data, chunk.step == 0};
}

static struct incoming ring_incoming(const struct pipeline *pipeline, int64_t k)
{
    const struct call *call = pipeline->call;
    struct ring_chunk chunk = ring_chunk((const struct ring *)pipeline, k, 2);
    int64_t last_reducing = call->rank->peers - 2;
    char *result = call->receive + (call->collective == REDUCE_SCATTER ? chunk.offset_in_block : chunk.offset);
    return (struct incoming){ring_neighbor(call->rank, -1), chunk.bytes, chunk.step < last_reducing ? NULL : result,
                             chunk.step <= last_reducing ? call->send + chunk.offset : NULL};
}

static bool run_ring(const struct call *call, struct error *err)
{
    int64_t peers = call->rank->peers, bytes = call_bytes(call);
    struct ring ring = {.block_bytes = bytes, .total_bytes = bytes * peers, .steps = peers - 1};
    if (call->collective == ALL_REDUCE) {
        ring.block_bytes = (call->count + peers - 1) / peers * datatype_traits[call->type].bytes;
        ring.total_bytes = bytes;
        ring.steps *= 2;
    } else if (call->collective == ALL_GATHER) {
        ring.first_step = peers - 1;
        copy_unless_same(call->receive + call->rank->index * bytes, call->send, bytes);
    }
    int64_t chunks = chunks_in(ring.block_bytes);
    ring.width = MIN(chunks, WINDOW);
    int64_t count = (chunks + ring.width - 1) / ring.width * ring.width * ring.steps;
    ring.pipeline = (struct pipeline){call, count, count, ring.width, ring_outgoing, ring_incoming};
    return pipeline_run(call->rank, &ring.pipeline, err);
}

/* Recursive doubling. Ranks beyond the largest power of two hand their input to a partner and get the result back. */
static bool run_doubling(const struct call *call, struct error *err)
{
    struct rank *rank = call->rank;
    int64_t me = rank->index, bytes = call_bytes(call), core = 1;
    char *mine = call->receive, *theirs = ((struct host_rank *)rank->state)->scratch;
    while (core * 2 <= rank->peers)
        core *= 2;
    reduce_prepare(call, mine, call->send, call->count);
    if (me >= core)
        return algorithm_transfer(&(struct transfer){rank, me - core, -1, mine, mine, bytes}, err) &&
               algorithm_transfer(&(struct transfer){rank, -1, me - core, mine, mine, bytes}, err);

    bool has_extra = me + core < rank->peers;
    if (has_extra) {
        if (!algorithm_transfer(&(struct transfer){rank, -1, me + core, mine, theirs, bytes}, err))
            return false;
        reduce_combine(call, mine, mine, theirs, call->count);
    }
    for (int64_t bit = 1; bit < core; bit *= 2) {
        if (!algorithm_transfer(&(struct transfer){rank, me ^ bit, me ^ bit, mine, theirs, bytes}, err))
            return false;
        reduce_combine(call, mine, mine, theirs, call->count);
    }
    reduce_finish(call, mine, call->count);
    return !has_extra || algorithm_transfer(&(struct transfer){rank, me + core, -1, mine, mine, bytes}, err);
}

/* Chains: a broadcast starts at the root and a reduce ends there, each chunk passed on as it arrives. */

static struct outgoing chain_outgoing(const struct pipeline *pipeline, int64_t k)
{
    const struct call *call = pipeline->call;
    bool first = !pipeline->receives, reduces = call->collective == REDUCE;
    const char *data = first ? call->send + k * CHUNK_BYTES : reduces ? NULL : call->receive + k * CHUNK_BYTES;
    return (struct outgoing){ring_neighbor(call->rank, 1), chunk_bytes(call_bytes(call), k), data, first && reduces};
}

static struct incoming chain_incoming(const struct pipeline *pipeline, int64_t k)
{
    const struct call *call = pipeline->call;
    bool last = !pipeline->sends, reduces = call->collective == REDUCE;
    return (struct incoming){ring_neighbor(call->rank, -1), chunk_bytes(call_bytes(call), k),
                             last || !reduces ? call->receive + k * CHUNK_BYTES : NULL,
                             reduces ? call->send + k * CHUNK_BYTES : NULL};
}

static bool run_chain(const struct call *call, struct error *err)
{
    int64_t shift = call->collective == REDUCE, chunks = chunks_in(call_bytes(call));
    bool first = ring_neighbor(call->rank, -shift) == call->root,
         last = ring_neighbor(call->rank, 1 - shift) == call->root;
    struct pipeline pipeline = {call,           last ? 0 : chunks, first ? 0 : chunks, first ? NO_LAG : 0,
                                chain_outgoing, chain_incoming};
    if (first && call->collective == BROADCAST)
        copy_unless_same(call->receive, call->send, call_bytes(call));
    return pipeline_run(call->rank, &pipeline, err);
}

/* Direct sends, for alltoall, gather and scatter. Each rank starts with its neighbour and goes around, so in an
 * alltoall no two send to the same rank at once. */

/* A send over TCP is done once the socket has taken it. So every rank would send to all others at once, overflow the
 * switch, and then wait for retransmissions. Over TCP, an alltoall therefore stays only a few small pieces ahead of
 * what it has received. */
enum { TCP_PIECE_BYTES = 32 << 10, TCP_PIECES_AHEAD = 2 };

struct direct {
    struct pipeline pipeline;
    int64_t piece_bytes, pieces; /* of one share */
};

static struct outgoing direct_outgoing(const struct pipeline *pipeline, int64_t k)
{
    const struct direct *direct = (const struct direct *)pipeline;
    const struct call *call = pipeline->call;
    int64_t share = call_bytes(call), offset = k % direct->pieces * direct->piece_bytes;
    bool to_root = call->collective == GATHER;
    int64_t peer = to_root ? call->root : ring_neighbor(call->rank, 1 + k / direct->pieces);
    const char *data = call->send + (to_root ? 0 : peer * share) + offset;
    return (struct outgoing){peer, MIN(share - offset, direct->piece_bytes), data, false};
}

static struct incoming direct_incoming(const struct pipeline *pipeline, int64_t k)
{
    const struct direct *direct = (const struct direct *)pipeline;
    const struct call *call = pipeline->call;
    int64_t share = call_bytes(call), offset = k % direct->pieces * direct->piece_bytes;
    bool from_root = call->collective == SCATTER;
    int64_t peer = from_root ? call->root : ring_neighbor(call->rank, -1 - k / direct->pieces);
    char *data = call->receive + (from_root ? 0 : peer * share) + offset;
    return (struct incoming){peer, MIN(share - offset, direct->piece_bytes), data, NULL};
}

static bool run_direct(const struct call *call, struct error *err)
{
    const struct collective_traits *traits = &collective_traits[call->collective];
    int64_t share = call_bytes(call), own = call->rank->index * share, others = call->rank->peers - 1;
    bool at_root = !traits->rooted || call->rank->index == call->root;
    int64_t targets = traits->sends_shares ? at_root * others : !at_root;
    int64_t sources = traits->receives_shares ? at_root * others : !at_root;
    if (at_root)
        copy_unless_same(call->receive + (traits->receives_shares ? own : 0),
                         call->send + (traits->sends_shares ? own : 0), share);
    bool paced = call->collective == ALLTOALL && share * others > TCP_PIECE_BYTES &&
                 endpoint_is_tcp(((struct host_rank *)call->rank->state)->endpoint);
    struct direct direct = {.piece_bytes = paced ? TCP_PIECE_BYTES : CHUNK_BYTES};
    direct.pieces = (share + direct.piece_bytes - 1) / direct.piece_bytes;
    direct.pipeline = (struct pipeline){call,
                                        targets * direct.pieces,
                                        sources * direct.pieces,
                                        paced ? TCP_PIECES_AHEAD : NO_LAG,
                                        direct_outgoing,
                                        direct_incoming};
    return pipeline_run(call->rank, &direct.pipeline, err);
}

static bool run_steps(const struct call *call, struct error *err)
{
    if (call->collective == HYPERCUBE)
        copy_unless_same(call->receive + call->rank->index * call_bytes(call), call->send, call_bytes(call));
    for (int64_t step = 0; step < call_steps(call); step++) {
        struct transfer transfer = call_transfer(call, step);
        if (!algorithm_transfer(&transfer, err))
            return false;
    }
    return true;
}

bool algorithm_run(const struct call *call, struct error *err)
{
    static bool (*const algorithms[COLLECTIVE_COUNT])(const struct call *, struct error *) = {
        [ALL_REDUCE] = run_ring, [ALL_GATHER] = run_ring, [REDUCE_SCATTER] = run_ring, [BROADCAST] = run_chain,
        [REDUCE] = run_chain,    [ALLTOALL] = run_direct, [GATHER] = run_direct,       [SCATTER] = run_direct,
        [SENDRECV] = run_steps,  [HYPERCUBE] = run_steps};
    if (!call->count)
        return true;
    bool alone = call->rank->peers == 1 && collective_traits[call->collective].reduces;
    if (alone || (call->collective == ALL_REDUCE && call_bytes(call) <= DOUBLING_BYTES))
        return run_doubling(call, err);
    return algorithms[call->collective](call, err);
}
