/* The paths that NCCL took on some nodes, as its debug log tells them. */
#pragma once

#include "base/shape.h"

enum medium {
    MEDIUM_NVLINK,
    MEDIUM_P2P, /* over PCIe, or between GPUs that may have no NVLink */
    MEDIUM_NVLS,
    MEDIUM_SHARED_MEMORY,
    MEDIUM_INFINIBAND,
    MEDIUM_ROCE,
    MEDIUM_EFA,
    MEDIUM_TCPXO,
    MEDIUM_PLUGIN, /* of another name */
    MEDIUM_SOCKETS,
};

enum gpudirect { GPUDIRECT_OFF, GPUDIRECT_ON, GPUDIRECT_PARTLY };

struct route {
    string_list nodes;    /* all of which showed the same */
    string_list channels; /* "P2P", "SHM", "NET/IB" */
    char *network;        /* that NCCL chose, whether or not it needed one */
    char *provider;       /* libfabric's, under that plugin */
    char *source;         /* the line that shows the network */
    char *rdma_sign;      /* what suggests that RDMA was meant */
    char *ofi_line;       /* aws-ofi-nccl's first warning, or else its first line */
    bool ofi_warned;
    string_list rdma_nics, socket_nics;
    int64_t used_nics, direct_nics; /* as bits, by NCCL's numbers: with any channel, and with one that has GDRDMA */
    bool roce, nvls, tcp_asked;
    bool no_multicast, no_nvls_channels; /* NCCL said so of a GPU, or of one of its communicators */
    bool spans_nodes, stays_on_node;     /* one of its communicators does */

    /* By the judge. */
    choice_list transports; /* of enum medium */
    string_list nics;
    int gpudirect;
};

typedef LIST(struct route) route_list;

extern const struct shape route_shape;

/* The two below are where NCCL's words for a path become a medium. They give MEDIUM_P2P for NVLink too. */
enum medium route_network_medium(const struct route *route, const char *network);
enum medium route_channel_medium(const struct route *route, const char *channel);
bool channel_is_over_network(const char *channel);
/* Whether libfabric's plugin took another provider than EFA's. */
bool route_lacks_efa_provider(const struct route *route);

/* A route for each node, while they are being read. All zeroes is an empty book. */
struct node_routes {
    json_t *indexes;
    route_list routes;
};

/* The pointer lasts until the next call. */
struct route *node_routes_get(struct node_routes *book, const char *node);
/* Adds what another process of the same node showed. */
void route_merge(struct route *route, const struct route *other);
/* Appends the book's routes, with those that are alike as one, and empties the book. */
void node_routes_close(struct node_routes *book, route_list *routes);
void node_routes_free(struct node_routes *book);
void routes_free(route_list *routes);
json_t *routes_write(const route_list *routes);

/* "NVLink, NVLS and InfiniBand (8 NICs, GPUDirect RDMA on)", once the judge has set it; NULL if nothing is known. The
 * caller frees it. */
char *routes_describe(const route_list *routes);
