#include "backend/backend.h"

const struct backend *backend_of(enum backend_kind kind)
{
    static const struct backend *const backends[] = {[BACKEND_NCCL] = &nccl_backend, [BACKEND_HOST] = &host_backend};
    return backends[kind];
}

int64_t call_steps(const struct call *call)
{
    return call->collective == SENDRECV ? 1 : __builtin_ctzll((unsigned long long)call->rank->peers);
}

struct transfer call_transfer(const struct call *call, int64_t step)
{
    int64_t me = call->rank->index, peers = call->rank->peers;
    int64_t share = call->count * datatype_traits[call->type].bytes;
    if (call->collective == SENDRECV)
        return (struct transfer){call->rank, (me + 1) % peers, (me + peers - 1) % peers,
                                 call->send, call->receive,    share};

    /* Hypercube: a rank holds 2^step shares, and swaps them for those of the rank across that dimension. */
    int64_t held = (int64_t)1 << step, partner = me ^ held;
    char *mine = call->receive + me / held * held * share, *theirs = call->receive + partner / held * held * share;
    return (struct transfer){call->rank, partner, partner, mine, theirs, held * share};
}

bool rank_timed_out(struct error *err)
{
    return FAIL_AS(err, "rank-hung", "the operation did not finish in time");
}
