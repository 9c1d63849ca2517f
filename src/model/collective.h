/* The collectives, with their buffer sizes and bandwidth formulas. Both are the same as in nccl-tests. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum collective {
    ALL_REDUCE,
    ALL_GATHER,
    REDUCE_SCATTER,
    BROADCAST,
    REDUCE,
    ALLTOALL,
    GATHER,
    SCATTER,
    SENDRECV,
    HYPERCUBE,
    COLLECTIVE_COUNT
};

extern const char *const collective_names[];

struct collective_traits {
    bool reduces;
    bool rooted;
    bool sends_shares;    /* the send buffer holds one share for each rank */
    bool receives_shares; /* the receive buffer holds one share for each rank */
    bool overwrites;      /* in place, it overwrites data that it has yet to send, so the result can't be checked */
};

extern const struct collective_traits collective_traits[COLLECTIVE_COUNT];

/* One rank's buffers for one size. In place, both lie in the receive buffer, at the offsets given. */
struct extent {
    int64_t count; /* the elements passed to the call: the table's count column */
    int64_t bytes; /* the table's size column */
    int64_t share_bytes;
    int64_t send_bytes, receive_bytes;
    int64_t send_offset, receive_offset;
};

/* Whether the count column is one rank's share of the size. */
bool collective_has_shares(enum collective collective);
/* Whether its table has an operation in the redop column. The table of sendrecv has one, although sendrecv reduces
 * nothing. */
bool collective_names_op(enum collective collective);
struct extent collective_extent(enum collective collective, int64_t asked_bytes, int64_t type_bytes, int64_t ranks,
                                int64_t rank);
double collective_algbw_gbs(enum collective collective, int64_t bytes, int64_t ranks, double time_us);
double collective_busbw_gbs(enum collective collective, int64_t bytes, int64_t ranks, double time_us);
/* The collective that a path such as /opt/all_reduce_perf_mpi names, or -1. */
int collective_of_program(const char *path);
