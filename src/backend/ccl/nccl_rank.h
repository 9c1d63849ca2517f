/* The state of one GPU, shared by the two files of the nccl back end. */
#pragma once

#include "backend/backend.h"
#include "gpu/nvidia/nccl.h"

struct gpu_buffer {
    void *address;
    void *registration;
};

struct nccl_rank {
    const struct cuda *cuda;
    const struct nccl *nccl;
    int device;
    cuda_context context;
    cuda_stream stream;
    nccl_comm comm;
    void *staging; /* pinned host memory */
    LIST(struct gpu_buffer) buffers;
    LIST(cuda_event) marks;
    cuda_graph_exec graph;
};

/* Makes the rank's GPU the calling thread's current one. NULL with an error. */
struct nccl_rank *nccl_enter(struct rank *rank, struct error *err);
/* Closes a group that was opened, also after an error, which it then keeps. */
bool nccl_end_group(const struct nccl *nccl, bool ok_so_far, struct error *err);

bool nccl_start(const struct call *calls, size_t count, struct error *err);
bool nccl_transfer(const struct transfer *transfers, size_t count, struct error *err);
bool nccl_wait(struct rank *ranks, size_t count, struct error *err);
