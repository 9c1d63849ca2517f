/* The nccl back end: starting collectives and waiting for them. */
#include <sched.h>

#include "backend/ccl/nccl_rank.h"
#include "base/clock.h"

static bool start_send_and_receive(const struct transfer *transfer, struct error *err)
{
    const struct nccl_rank *gpu = transfer->rank->state;
    size_t bytes = (size_t)transfer->bytes;
    return (transfer->to < 0 || NCCL(gpu->nccl, err, ncclSend, transfer->send, bytes, TYPE_INT8, (int)transfer->to,
                                     gpu->comm, gpu->stream)) &&
           (transfer->from < 0 || NCCL(gpu->nccl, err, ncclRecv, transfer->receive, bytes, TYPE_INT8,
                                       (int)transfer->from, gpu->comm, gpu->stream));
}

bool nccl_transfer(const struct transfer *transfers, size_t count, struct error *err)
{
    const struct nccl *nccl = ((struct nccl_rank *)transfers->rank->state)->nccl;
    if (!NCCL(nccl, err, ncclGroupStart))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = start_send_and_receive(&transfers[i], err);
    return nccl_end_group(nccl, ok, err);
}

/* alltoall, gather and scatter, for an NCCL older than 2.28, which has no calls for them. */
static bool start_by_transfers(const struct call *call, struct error *err)
{
    int64_t share = call->count * datatype_traits[call->type].bytes;
    const struct collective_traits *traits = &collective_traits[call->collective];
    bool at_root = !traits->rooted || call->rank->index == call->root;
    for (int64_t peer = 0; peer < call->rank->peers; peer++) {
        bool sends = traits->sends_shares ? at_root : peer == call->root;
        bool receives = traits->receives_shares ? at_root : peer == call->root;
        struct transfer transfer = {call->rank,
                                    sends ? peer : -1,
                                    receives ? peer : -1,
                                    call->send + (traits->sends_shares ? peer * share : 0),
                                    call->receive + (traits->receives_shares ? peer * share : 0),
                                    share};
        if (!start_send_and_receive(&transfer, err))
            return false;
    }
    return true;
}

static bool start_with_op(const struct call *call, unsigned op, struct error *err)
{
    const struct nccl_rank *gpu = call->rank->state;
    const struct nccl *nccl = gpu->nccl;
    int root = (int)call->root;
#define BUFFERS call->send, call->receive, (size_t)call->count, call->type
#define QUEUE gpu->comm, gpu->stream
    switch (call->collective) {
    case ALL_REDUCE:
        return NCCL(nccl, err, ncclAllReduce, BUFFERS, op, QUEUE);
    case REDUCE_SCATTER:
        return NCCL(nccl, err, ncclReduceScatter, BUFFERS, op, QUEUE);
    case REDUCE:
        return NCCL(nccl, err, ncclReduce, BUFFERS, op, root, QUEUE);
    case ALL_GATHER:
        return NCCL(nccl, err, ncclAllGather, BUFFERS, QUEUE);
    case BROADCAST:
        return NCCL(nccl, err, ncclBroadcast, BUFFERS, root, QUEUE);
    case ALLTOALL:
        return nccl->ncclAlltoAll ? NCCL(nccl, err, ncclAlltoAll, BUFFERS, QUEUE) : start_by_transfers(call, err);
    case GATHER:
        return nccl->ncclGather ? NCCL(nccl, err, ncclGather, BUFFERS, root, QUEUE) : start_by_transfers(call, err);
    case SCATTER:
        return nccl->ncclScatter ? NCCL(nccl, err, ncclScatter, BUFFERS, root, QUEUE) : start_by_transfers(call, err);
    default: {
        struct transfer transfer = call_transfer(call, 0);
        return start_send_and_receive(&transfer, err);
    }
    }
}

static bool start_one(const struct call *call, struct error *err)
{
    if (call->op != OP_MULSUM || !collective_traits[call->collective].reduces)
        return start_with_op(call, call->op, err);
    const struct nccl_rank *gpu = call->rank->state;
    uint64_t scalar = call->scalar;
    unsigned op;
    /* The operation may be destroyed as soon as the call is queued. */
    return NCCL(gpu->nccl, err, ncclRedOpCreatePreMulSum, &op, &scalar, call->type, NCCL_SCALAR_ON_HOST, gpu->comm) &&
           start_with_op(call, op, err) && NCCL(gpu->nccl, err, ncclRedOpDestroy, op, gpu->comm);
}

/* Each step sends what the step before received, and the calls in an NCCL group run at once. So each step is a separate
 * group. */
static bool start_hypercubes(const struct call *calls, size_t count, struct error *err)
{
    for (const struct call *call = calls; call < calls + count; call++) {
        int64_t share = call->count * datatype_traits[call->type].bytes;
        char *own = call->receive + call->rank->index * share;
        if (own == call->send || !share)
            continue;
        struct nccl_rank *gpu = nccl_enter(call->rank, err);
        if (!gpu ||
            !gpu->runtime->copy_within_gpu((gpu_address)own, (gpu_address)call->send, (size_t)share, gpu->stream, err))
            return false;
    }
    AUTO_FREE struct transfer *transfers = xcalloc(count, sizeof *transfers);
    for (int64_t step = 0; step < call_steps(calls); step++) {
        for (size_t i = 0; i < count; i++)
            transfers[i] = call_transfer(&calls[i], step);
        if (!nccl_transfer(transfers, count, err))
            return false;
    }
    return true;
}

bool nccl_start(const struct call *calls, size_t count, struct error *err)
{
    if (calls->collective == HYPERCUBE)
        return start_hypercubes(calls, count, err);
    const struct nccl *nccl = ((struct nccl_rank *)calls->rank->state)->nccl;
    if (!NCCL(nccl, err, ncclGroupStart))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = start_one(&calls[i], err);
    return nccl_end_group(nccl, ok, err);
}

/* Sets `finished_s` if the rank's stream is idle. It also asks the communicator, because only that shows a network
 * failure. */
static bool poll_rank(struct rank *rank, struct error *err)
{
    struct nccl_rank *gpu = nccl_enter(rank, err);
    unsigned async_error = NCCL_OK;
    bool idle;
    if (!gpu || !gpu->runtime->poll_stream(gpu->stream, &idle, err))
        return false;
    if (idle)
        rank->finished_s = clock_now_s();
    return !gpu->comm || (NCCL(gpu->nccl, err, ncclCommGetAsyncError, gpu->comm, &async_error) &&
                          (async_error == NCCL_IN_PROGRESS || nccl_ok(async_error, "a running operation", err)));
}

bool nccl_wait(struct rank *ranks, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        ranks[i].finished_s = 0;
    for (;;) {
        bool busy = false;
        for (struct rank *rank = ranks; rank < ranks + count; rank++) {
            rank->failed = !rank->finished_s && !poll_rank(rank, err);
            if (rank->failed)
                return false;
            busy |= !rank->finished_s;
        }
        if (!busy)
            return true;
        if (clock_now_s() > ranks->deadline_s)
            return rank_timed_out(err);
        if (ranks->crowded)
            clock_sleep_s(20e-6);
        else
            sched_yield();
    }
}
