/* The bus bandwidth that the links allow for one collective: the formulas of docs/expectations.md. */
#pragma once

#include "model/catalog.h"
#include "model/nccl_algorithm.h"

/* What is left of a NIC's rate after its headers. */
#define PAYLOAD_SHARE 0.95
/* Healthy systems of one kind differ by 3%, so figures within this share of each other count as equal. */
#define SAME_FIGURE_SHARE 0.97

/* One collective on one arrangement of known hardware. */
struct layout {
    enum collective collective;
    int64_t ranks, nodes;
    int64_t groups; /* that run side by side */
    int64_t bytes;
    bool sums_reals;             /* which is all that NVLS does */
    const string_list *settings; /* NCCL's variables */
    unsigned algorithm_taken;    /* its ALGORITHM_BIT where NCCL's log shows it, or 0 */
    bool lacks_nvls;             /* NCCL's log shows that it could not use NVLS */
    const struct gpu_model *gpu; /* NULL if the catalogue has none */
    double pcie_gbs;             /* what one GPU can send to NICs; 0 if it is unknown */
    struct machine machine;
    const struct catalog *catalog; /* with the published results; NULL to go by the formulas alone */
};

enum data_path {
    PATH_ONE_NODE,
    PATH_ONE_DOMAIN, /* several nodes that NVLink joins */
    PATH_BETWEEN_NODES,
    PATH_BETWEEN_DOMAINS,
    PATH_FORCED_ONTO_NICS, /* P2P and shared memory are off */
};

enum slowest_link { SLOWEST_NVLINK, SLOWEST_NICS, SLOWEST_PCIE };

struct estimate {
    double busbw_gbs;    /* NaN if there is none */
    const char *missing; /* then, the reason */
    double bound_gbs;    /* more than this can't have crossed the links */
    enum data_path path;
    enum slowest_link bottleneck;
    int64_t scale; /* the GPUs that NVLink joins, or else the nodes or NVLink domains that the fabric joins */
    int64_t ranks_per_node;
    enum algorithm algorithm;
    bool loads_all_nics;    /* the NICs are the bottleneck, and the figure counts on every one of them */
    bool unusual_algorithm; /* the formula is for another one */
    bool reduces_first;     /* within each of two nodes or domains, so that the message crosses the fabric only once */
    double latency_share;   /* the part of the figure that is left after the latency of the algorithm's steps */
    const char *slowed_by;  /* a setting that keeps NCCL from the path or the algorithm of the formula, or NULL */
};

struct estimate estimate_bandwidth(const struct layout *layout);

static inline bool estimate_stays_on_nvlink(const struct estimate *estimate)
{
    return estimate->path <= PATH_ONE_DOMAIN;
}
