#include "sweep/worker/verify.h"

#include <stdlib.h>
#include <string.h>

void verifier_init(struct verifier *verifier, const struct backend *backend, const struct call *call)
{
    bool reduces = collective_traits[call->collective].reduces;
    enum datatype type = call->type;
    /* Data that is only moved needs a period of at least one element for each rank, as max does. */
    struct pattern pattern = pattern_create(type, reduces ? call->op : OP_MAX, call->rank->peers);
    size_t bytes = 2 * (size_t)(pattern.period * datatype_traits[type].bytes);
    *verifier = (struct verifier){backend, pattern, xcalloc(1, bytes), xcalloc(1, bytes), xcalloc(1, bytes)};
    for (int64_t i = 0; i < pattern.period; i++) {
        uint64_t input = reduces ? pattern_input(&pattern, call->rank->index, i) : pattern_noise(i);
        uint64_t expected = reduces ? pattern_result(&pattern, i) : input;
        for (int64_t at = i; at < 2 * pattern.period; at += pattern.period) {
            element_store(type, verifier->input, at, input);
            element_store(type, verifier->expected, at, expected);
            element_store(type, verifier->unwritten, at, ~expected);
        }
    }
}

void verifier_free(struct verifier *verifier)
{
    free(verifier->input);
    free(verifier->expected);
    free(verifier->unwritten);
    *verifier = (struct verifier){0};
}

static int64_t type_bytes(const struct verifier *verifier)
{
    return datatype_traits[verifier->pattern.type].bytes;
}

/* The offset in the period, in bytes, of the share that goes from `source` to `target`. The period is prime, so shares
 * that could be mixed up never start at the same offset. */
static int64_t share_phase(const struct verifier *verifier, const struct call *call, int64_t round, int64_t source,
                           int64_t target)
{
    const struct collective_traits *traits = &collective_traits[call->collective];
    int64_t phase = round * 7919 + (traits->reduces ? 0 : source * 40503) + (traits->sends_shares ? target * 9973 : 0);
    return phase % verifier->pattern.period * type_bytes(verifier);
}

static int64_t received_phase(const struct verifier *verifier, const struct call *call, int64_t round, int64_t share)
{
    int64_t me = call->rank->index, peers = call->rank->peers;
    int64_t source = collective_traits[call->collective].receives_shares ? share
                     : call->collective == SENDRECV                      ? (me + peers - 1) % peers
                                                                         : call->root;
    return share_phase(verifier, call, round, source, me);
}

static int64_t shares_received(const struct call *call)
{
    bool only_root = call->collective == REDUCE || call->collective == GATHER;
    if (only_root && call->rank->index != call->root)
        return 0;
    return collective_traits[call->collective].receives_shares ? call->rank->peers : 1;
}

/* Writes one period from the host, and then fills the rest by copying within the buffer. */
static bool fill_share(const struct verifier *verifier, const struct call *call, char *to, const char *period,
                       struct error *err)
{
    int64_t bytes = call->count * type_bytes(verifier);
    int64_t filled = MIN(bytes, verifier->pattern.period * type_bytes(verifier));
    if (filled && !verifier->backend->write(call->rank, to, period, filled, err))
        return false;
    for (; filled < bytes; filled *= 2)
        if (!verifier->backend->copy(call->rank, to + filled, to, MIN(filled, bytes - filled), err))
            return false;
    return true;
}

bool verifier_fill(const struct verifier *verifier, const struct call *call, int64_t round, struct error *err)
{
    int64_t bytes = call->count * type_bytes(verifier), me = call->rank->index;
    /* The input goes last, since in place it lies within the output. */
    for (int64_t share = 0; share < shares_received(call); share++)
        if (!fill_share(verifier, call, call->receive + share * bytes,
                        verifier->unwritten + received_phase(verifier, call, round, share), err))
            return false;
    for (int64_t share = 0; share < (collective_traits[call->collective].sends_shares ? call->rank->peers : 1); share++)
        if (!fill_share(verifier, call, (char *)call->send + share * bytes,
                        verifier->input + share_phase(verifier, call, round, me, share), err))
            return false;
    return true;
}

static int64_t count_differences(const struct verifier *verifier, const char *found, int64_t bytes, int64_t phase)
{
    int64_t size = type_bytes(verifier), period = verifier->pattern.period * size, wrong = 0;
    const char *expected = verifier->expected + phase % period;
    for (; bytes > 0; bytes -= period, found += period) {
        int64_t length = MIN(bytes, period);
        if (memcmp(found, expected, (size_t)length) != 0)
            for (int64_t at = 0; at < length; at += size)
                wrong += memcmp(found + at, expected + at, (size_t)size) != 0;
    }
    return wrong;
}

bool verifier_count(const struct verifier *verifier, const struct call *call, int64_t round, int64_t *wrong,
                    struct error *err)
{
    int64_t bytes = call->count * type_bytes(verifier), most = verifier->backend->view_bytes;
    *wrong = 0;
    for (int64_t share = 0; share < shares_received(call); share++) {
        for (int64_t done = 0; done < bytes; done += most) {
            int64_t length = MIN(most, bytes - done);
            const char *found = verifier->backend->view(call->rank, call->receive + share * bytes + done, length, err);
            if (!found)
                return false;
            *wrong += count_differences(verifier, found, length, received_phase(verifier, call, round, share) + done);
        }
    }
    return true;
}
