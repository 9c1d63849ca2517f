/* One collective over a range of sizes: measured by our workers or read from a log, and then judged. */
#pragma once

#include "model/check.h"
#include "model/inventory.h"
#include "model/nccl_algorithm.h"
#include "model/nccl_paths.h"
#include "model/status.h"
#include "model/sweep_options.h"

/* Over iterations, each taken at its slowest rank. */
struct spread {
    double min_us, mean_us, p50_us, p95_us, p99_us, max_us, cv_percent;
};

struct timing {
    double time_us, algbw_gbs, busbw_gbs;
    int64_t wrong; /* elements, over all ranks */
    double error;  /* the rounding error that nccl-tests printed in its place until 2022 */
    double cpu_time_us;
    real_list rank_time_us;
    int_list wrong_ranks;
    struct spread iterations;
};

struct row {
    int64_t bytes, count;
    int type, op;
    int64_t root;
    struct timing out_of_place, in_place;
};

struct device {
    int64_t rank, group, pid;
    char *node;
    int64_t ordinal; /* CUDA's number for it in that process */
    char *name;      /* "gpu3"; NULL for host memory */
    char *pci, *model;
    char *nic;  /* that a rank in host memory was held to */
    char *cpus; /* those that we bound it to */
};

/* How a worker ended, where it did not finish. */
enum stop_kind {
    STOP_FAILED,     /* it reported an error */
    STOP_STALLED,    /* it reported that an operation did not end in time */
    STOP_WAITING,    /* it was waiting for the others at a barrier when we ended it */
    STOP_SILENT,     /* it overran its deadline without a word */
    STOP_CRASHED,    /* it died */
    STOP_UNKILLABLE, /* it outlived SIGKILL */
    STOP_ENDED,      /* we ended it, because of another or of the operator */
    STOP_LOST,       /* a node or the lead was lost, which has its own finding; the sweep says nothing of the others */
};

extern const char *const stop_names[];

struct worker_stop {
    int kind;
    int64_t process;
    char *node;
    char *device; /* where it drove one GPU, or the error came from one */
    char *cause;
    char *detail;
};

typedef LIST(struct worker_stop) stop_list;

struct expected {
    double busbw_gbs;
    char *basis;         /* or why there is none */
    double line_gbs;     /* the line: a bandwidth under it does not pass */
    bool loads_all_nics; /* only a sweep that used every compute NIC of its nodes can meet it */
    double latency_us;
    char *latency_basis;
};

/* What the transports check holds NCCL to. */
enum transport { TRANSPORT_NVLINK, TRANSPORT_RDMA, TRANSPORT_SOCKETS };

extern const char *const transport_names[];

struct sweep {
    int64_t id;
    int64_t locates; /* the id of the sweep whose fault this pair of GPUs, or group of nodes, helps to locate */
    int64_t round;   /* of the search for a slow node. The sweeps of one round ran at the same time */
    char *check;
    char *program;
    bool external; /* the program is the user's own nccl-tests */
    char *source;  /* a log's file and line */
    int transport;
    route_list routes; /* that NCCL's log showed */
    int collective;
    choice_list candidates; /* where the table fits several collectives */
    int backend;
    char *library;
    int64_t shm_free_bytes; /* in /dev/shm, only where ranks in host memory took TCP within one node unasked */
    int64_t ranks;          /* of one group */
    int64_t groups;
    string_list nodes; /* those that are named; a log may name fewer than `node_count` */
    int64_t node_count;
    LIST(struct device) devices;
    string_list settings;      /* the NCCL variables that bear on the expectation */
    string_list setting_files; /* NAME=FILE:LINE, for those of them that nccl.conf sets */
    int algorithm;             /* that NCCL's log shows for the largest size */
    struct sweep_options options;
    int64_t memory_limit_bytes; /* where memory cut the last size */
    int64_t pace_limit_bytes;   /* where the pace did */
    int_list memory_used_bytes; /* by starting NCCL, by our buffers and by the collectives, with -M */
    bool opened;                /* every rank has its device, and they have agreed on the largest size */
    bool complete;
    int64_t out_of_bounds; /* the footer's count of failed checks */
    double avg_busbw_gbs;
    stop_list stops;
    LIST(struct row) rows;
    int_list pairs; /* the ids of the sweeps that locate this one's fault */

    /* Set by the judge. */
    int status;
    char *summary;
    struct expected expected;
    double busbw_gbs; /* out of place, at the largest size */
    double latency_us, tail_latency_us;
};

extern const struct shape row_shape, device_shape, stop_shape, sweep_shape;

/* The variables that go into `settings`. Ends with NULL. */
extern const char *const sweep_setting_names[];

/* The collective's name, or the candidates' joined by "or". The caller frees it. */
char *sweep_title(const struct sweep *sweep);
/* The same, with its transport and a program that is not ours. The caller frees it. */
char *sweep_kind(const struct sweep *sweep);
bool sweep_has_stop(const struct sweep *sweep, enum stop_kind kind);
/* False for a sweep that locates another's fault, and for one that a lost node made void. */
bool sweep_counts(const struct sweep *sweep);
bool sweep_is_of_latency(const struct sweep *sweep);
/* Whether the order's lines for bandwidth within and between nodes apply to it. */
bool sweep_takes_limits(const struct sweep *sweep);
/* Whether a row has the type and operation that published figures are for. */
bool row_is_typical(const struct row *row);
/* The wrong elements of a row, in both placements. */
int64_t row_wrong(const struct row *row);
/* UNKNOWN without rows. */
int64_t sweep_largest_bytes(const struct sweep *sweep);
/* The last size that the options ask for, after the cut to memory. UNKNOWN where a log does not say. */
int64_t sweep_last_asked_bytes(const struct sweep *sweep);
/* NULL if no device has that rank. */
const struct device *sweep_device(const struct sweep *sweep, int64_t rank);
/* The sweep's only node, or NULL. */
const char *sweep_only_node(const struct sweep *sweep);
/* "all_reduce on 8 ranks", after a log's file and line. The caller frees it. */
char *sweep_label(const struct sweep *sweep);

bool sweep_has_typical_rows(const struct sweep *sweep);
/* "all_reduce on 16 ranks over 2 nodes": what sweeps that may be compared have in common. The caller frees it. */
char *sweep_test(const struct sweep *sweep);
