#include "model/collective.h"

#include <string.h>

#include "base/text.h"

const char *const collective_names[] = {"all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce", "alltoall",
                                        "gather",     "scatter",    "sendrecv",       "hypercube", NULL};

const struct collective_traits collective_traits[COLLECTIVE_COUNT] = {
    [ALL_REDUCE] = {.reduces = true},
    [ALL_GATHER] = {.receives_shares = true},
    [REDUCE_SCATTER] = {.reduces = true, .sends_shares = true},
    [BROADCAST] = {.rooted = true},
    [REDUCE] = {.reduces = true, .rooted = true},
    [ALLTOALL] = {.sends_shares = true, .receives_shares = true, .overwrites = true},
    [GATHER] = {.rooted = true, .receives_shares = true},
    [SCATTER] = {.rooted = true, .sends_shares = true},
    [SENDRECV] = {.overwrites = true},
    [HYPERCUBE] = {.receives_shares = true},
};

bool collective_has_shares(enum collective collective)
{
    return collective_traits[collective].sends_shares || collective_traits[collective].receives_shares;
}

bool collective_names_op(enum collective collective)
{
    return collective_traits[collective].reduces || collective == SENDRECV;
}

struct extent collective_extent(enum collective collective, int64_t asked_bytes, int64_t type_bytes, int64_t ranks,
                                int64_t rank)
{
    const struct collective_traits *traits = &collective_traits[collective];
    int64_t share =
        collective_has_shares(collective) ? asked_bytes / ranks / 16 * 16 : asked_bytes / type_bytes * type_bytes;
    return (struct extent){
        .count = share / type_bytes,
        .bytes = collective_has_shares(collective) ? share * ranks : share,
        .share_bytes = share,
        .send_bytes = traits->sends_shares ? share * ranks : share,
        .receive_bytes = traits->receives_shares ? share * ranks : share,
        .send_offset = traits->receives_shares && !traits->sends_shares ? share * rank : 0,
        .receive_offset = traits->sends_shares && !traits->receives_shares ? share * rank : 0,
    };
}

double collective_busbw_gbs(enum collective collective, int64_t bytes, int64_t ranks, double time_us)
{
    double others = (double)(ranks - 1) / (double)ranks;
    double factor = collective == ALL_REDUCE ? 2 * others : collective_has_shares(collective) ? others : 1;
    return bytes ? factor * (double)bytes / time_us / 1e3 : 0;
}

double collective_algbw_gbs(enum collective collective, int64_t bytes, int64_t ranks, double time_us)
{
    if (collective == HYPERCUBE)
        return collective_busbw_gbs(collective, bytes, ranks, time_us);
    return bytes ? (double)bytes / time_us / 1e3 : 0;
}

int collective_of_program(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    for (int i = 0; i < COLLECTIVE_COUNT; i++) {
        if (!starts_with(name, collective_names[i]))
            continue;
        const char *rest = name + strlen(collective_names[i]);
        if (streq(rest, "_perf") || streq(rest, "_perf_mpi"))
            return i;
    }
    return -1;
}
