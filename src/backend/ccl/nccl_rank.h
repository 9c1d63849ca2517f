/* The state of one GPU, shared by the two files of the nccl back end. */
#pragma once

#include "backend/backend.h"
#include "gpu/nccl.h"

struct gpu_buffer {
    void *address;
    void *registration;
};

struct nccl_rank {
    const struct gpu_runtime_ops *runtime;
    const struct nccl *nccl;
    struct gpu_device device;
    struct gpu_context *context;
    struct gpu_stream *stream;
    nccl_comm comm;
    void *staging; /* pinned host memory */
    LIST(struct gpu_buffer) buffers;
    LIST(struct gpu_event *) events;
    struct gpu_graph *graph;
};

/* Makes the rank's GPU the calling thread's current one. NULL with an error. */
struct nccl_rank *nccl_enter(struct rank *rank, struct error *err);
/* Ends a group of NCCL calls. Call it also after an error in the group: `err` then keeps that first error. */
bool nccl_end_group(const struct nccl *nccl, bool ok_so_far, struct error *err);

bool nccl_start(const struct call *calls, size_t count, struct error *err);
bool nccl_transfer(const struct transfer *transfers, size_t count, struct error *err);
bool nccl_wait(struct rank *ranks, size_t count, struct error *err);
