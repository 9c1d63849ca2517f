/* The nccl back end: GPUs, communicators, memory, marks and graphs. nccl_calls.c starts and awaits the work. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "backend/ccl/nccl_rank.h"
#include "base/units.h"

#define STAGING_BYTES (16 * MIB)

struct nccl_rank *nccl_enter(struct rank *rank, struct error *err)
{
    struct nccl_rank *gpu = rank->state;
    return CUDA(gpu->cuda, err, cuCtxSetCurrent, gpu->context) ? gpu : NULL;
}

bool nccl_end_group(const struct nccl *nccl, bool ok_so_far, struct error *err)
{
    unsigned code = nccl->ncclGroupEnd();
    return ok_so_far && nccl_ok(code, "ncclGroupEnd", err);
}

static bool describe(struct rank *rank, struct device *device, struct error *err)
{
    struct nccl_rank *gpu = rank->state = xcalloc(1, sizeof *gpu);
    const struct cuda *cuda = gpu->cuda = cuda_load(err);
    gpu->nccl = cuda ? nccl_load(err) : NULL;
    struct cuda_device found;
    if (!gpu->nccl || !cuda_describe((int)rank->ordinal, &found, err))
        return false;
    gpu->device = found.handle;
    replace_string(&device->model, found.model);
    replace_string(&device->pci, found.pci);
    AUTO_FREE char *version = nccl_version_text(gpu->nccl->version);
    rank->library = xformat("NCCL %s", version);
    return true;
}

static bool open_rank(struct rank *rank, struct error *err)
{
    struct nccl_rank *gpu = rank->state;
    const struct cuda *cuda = gpu->cuda;
    /* NCCL uses the CUDA runtime, whose current device is that of the current primary context. */
    return CUDA(cuda, err, cuDevicePrimaryCtxRetain, &gpu->context, gpu->device) && nccl_enter(rank, err) &&
           (rank->options->null_stream || CUDA(cuda, err, cuStreamCreate, &gpu->stream, CUDA_STREAM_NON_BLOCKING)) &&
           CUDA(cuda, err, cuMemAllocHost_v2, &gpu->staging, STAGING_BYTES);
}

static bool memory_of(struct rank *rank, int64_t *free_bytes, int64_t *total_bytes, struct error *err)
{
    struct nccl_rank *gpu = nccl_enter(rank, err);
    size_t free = 0, total = 0;
    bool read = gpu && CUDA(gpu->cuda, err, cuMemGetInfo_v2, &free, &total);
    *free_bytes = (int64_t)free;
    *total_bytes = (int64_t)total;
    return read;
}

static bool free_memory(struct rank *rank, int64_t *bytes, struct error *err)
{
    int64_t total;
    return memory_of(rank, bytes, &total, err);
}

static bool largest_buffer(struct rank *rank, int64_t *bytes, struct error *err)
{
    int64_t free, total;
    if (!memory_of(rank, &free, &total, err))
        return false;
    /* nccl-tests keeps back 1 GiB, and another for each 16 up to 4, and has a third buffer for checking. We have
     * none, but stop where it stops, so that the tables compare. A GPU that is shared may have less still. */
    int64_t kept = GIB + MIN((total + 16 * GIB - 1) / (16 * GIB), 4) * GIB;
    *bytes = MAX(MIN((total - kept) / (rank->options->check_iters ? 3 : 2), (free - GIB) / 2), 0);
    return true;
}

static json_t *address(struct rank *rank, struct error *err)
{
    if (rank->index != 0)
        return json_null();
    struct nccl_rank *gpu = nccl_enter(rank, err);
    struct nccl_id id;
    if (!gpu || !NCCL(gpu->nccl, err, ncclGetUniqueId, &id))
        return NULL;
    char hex[2 * sizeof id + 1];
    return json_string(sodium_bin2hex(hex, sizeof hex, (unsigned char *)id.bytes, sizeof id));
}

static bool connect_ranks(struct rank *ranks, size_t count, const json_t *addresses, struct error *err)
{
    const struct nccl *nccl = ((struct nccl_rank *)ranks->state)->nccl;
    const char *hex = json_string_value(json_array_get(addresses, 0));
    struct nccl_id id;
    if (!hex || sodium_hex2bin((unsigned char *)id.bytes, sizeof id, hex, strlen(hex), NULL, NULL, NULL) != 0)
        return FAIL(err, "the first rank sent no NCCL id");

    struct nccl_config config = nccl_default_config();
    config.nvlinkCentricSched = 1; /* as nccl-tests sets it */
    if (ranks->options->cta_policy >= 0)
        config.CTAPolicy = (int)ranks->options->cta_policy;
    if (!NCCL(nccl, err, ncclGroupStart))
        return false;
    bool ok = true;
    for (struct rank *rank = ranks; ok && rank < ranks + count; rank++) {
        struct nccl_rank *gpu = nccl_enter(rank, err);
        ok =
            gpu && NCCL(nccl, err, ncclCommInitRankConfig, &gpu->comm, (int)rank->peers, id, (int)rank->index, &config);
    }
    ok = nccl_end_group(nccl, ok, err);
    /* After a failed start, some releases leave a handle to a communicator that they have freed. */
    for (struct rank *rank = ranks; !ok && rank < ranks + count; rank++)
        ((struct nccl_rank *)rank->state)->comm = NULL;
    return ok || FAIL_IN(err, "starting NCCL");
}

static bool allocate_one(struct rank *rank, size_t bytes, char **buffer, struct error *err)
{
    struct nccl_rank *gpu = nccl_enter(rank, err);
    /* NCCL's own allocator gives memory that NVLS and registration can use, and is what nccl-tests measures. */
    if (!gpu || (gpu->nccl->ncclMemAlloc ? !NCCL(gpu->nccl, err, ncclMemAlloc, (void **)buffer, bytes)
                                         : !CUDA(gpu->cuda, err, cuMemAlloc_v2, (cuda_address *)buffer, bytes)))
        return FAIL_IN(err, "allocating %s of GPU memory", bytes_label((int64_t)bytes).text);
    PUSH(&gpu->buffers)->address = *buffer;
    return CUDA(gpu->cuda, err, cuMemsetD8Async, (cuda_address)*buffer, 0, bytes, gpu->stream) &&
           nccl_wait(rank, 1, err);
}

static bool register_last(struct rank *rank, size_t bytes, struct error *err)
{
    struct nccl_rank *gpu = nccl_enter(rank, err);
    if (!gpu)
        return false;
    struct gpu_buffer *buffer = &gpu->buffers.at[gpu->buffers.count - 1];
    if (rank->options->registration == REGISTER_LOCAL)
        return NCCL(gpu->nccl, err, ncclCommRegister, gpu->comm, buffer->address, bytes, &buffer->registration);
    return NCCL(gpu->nccl, err, ncclCommWindowRegister, gpu->comm, buffer->address, bytes, &buffer->registration,
                NCCL_WINDOW_SYMMETRIC);
}

static bool allocate(struct rank *ranks, size_t count, int64_t bytes, char **buffers, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!allocate_one(&ranks[i], (size_t)bytes, &buffers[i], err))
            return false;
    const struct nccl *nccl = ((struct nccl_rank *)ranks->state)->nccl;
    if (ranks->options->registration == REGISTER_NONE)
        return true;
    /* Registering a window is a collective, so one thread's ranks must do it as a group. */
    if (!NCCL(nccl, err, ncclGroupStart))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = register_last(&ranks[i], (size_t)bytes, err);
    return nccl_end_group(nccl, ok, err);
}

static bool write_buffer(struct rank *rank, char *to, const void *host, int64_t bytes, struct error *err)
{
    struct nccl_rank *gpu = nccl_enter(rank, err);
    if (!gpu)
        return false;
    memcpy(gpu->staging, host, (size_t)bytes);
    return CUDA(gpu->cuda, err, cuMemcpyHtoDAsync_v2, (cuda_address)to, gpu->staging, (size_t)bytes, gpu->stream) &&
           nccl_wait(rank, 1, err);
}

static bool copy_buffer(struct rank *rank, char *to, const char *from, int64_t bytes, struct error *err)
{
    struct nccl_rank *gpu = nccl_enter(rank, err);
    return gpu &&
           CUDA(gpu->cuda, err, cuMemcpyDtoDAsync_v2, (cuda_address)to, (cuda_address)from, (size_t)bytes,
                gpu->stream) &&
           nccl_wait(rank, 1, err);
}

static const char *view_buffer(struct rank *rank, const char *from, int64_t bytes, struct error *err)
{
    struct nccl_rank *gpu = nccl_enter(rank, err);
    bool copied =
        gpu &&
        CUDA(gpu->cuda, err, cuMemcpyDtoHAsync_v2, gpu->staging, (cuda_address)from, (size_t)bytes, gpu->stream) &&
        nccl_wait(rank, 1, err);
    return copied ? gpu->staging : NULL;
}

static bool reserve_marks(struct rank *rank, size_t count, struct error *err)
{
    struct nccl_rank *gpu = nccl_enter(rank, err);
    while (gpu && gpu->marks.count < count)
        if (!CUDA(gpu->cuda, err, cuEventCreate, PUSH(&gpu->marks), 0))
            return false;
    return gpu != NULL;
}

static bool mark(struct rank *rank, size_t index, struct error *err)
{
    struct nccl_rank *gpu = nccl_enter(rank, err);
    return gpu && CUDA(gpu->cuda, err, cuEventRecord, gpu->marks.at[index], gpu->stream);
}

static bool between_marks(struct rank *rank, size_t first, size_t second, double *time_us, struct error *err)
{
    struct nccl_rank *gpu = nccl_enter(rank, err);
    float time_ms = 0;
    bool read = gpu && CUDA(gpu->cuda, err, cuEventElapsedTime, &time_ms, gpu->marks.at[first], gpu->marks.at[second]);
    *time_us = time_ms * 1e3;
    return read;
}

static void drop_graph(struct nccl_rank *gpu)
{
    if (gpu->graph)
        gpu->cuda->cuGraphExecDestroy(gpu->graph);
    gpu->graph = NULL;
}

static bool begin_graph(struct rank *rank, struct error *err)
{
    struct nccl_rank *gpu = nccl_enter(rank, err);
    if (!gpu)
        return false;
    if (!gpu->cuda->cuGraphInstantiateWithFlags)
        return FAIL_AS(err, "driver-mismatch", "-G (cudagraph) needs a driver for CUDA 11.4 or later");
    drop_graph(gpu);
    /* Not the global mode: NCCL allocates memory in other threads when it first connects to a peer. */
    return CUDA(gpu->cuda, err, cuStreamBeginCapture_v2, gpu->stream, CUDA_CAPTURE_THREAD_LOCAL);
}

static bool end_graph(struct rank *rank, struct error *err)
{
    struct nccl_rank *gpu = nccl_enter(rank, err);
    cuda_graph graph;
    if (!gpu || !CUDA(gpu->cuda, err, cuStreamEndCapture, gpu->stream, &graph))
        return false;
    bool ready = CUDA(gpu->cuda, err, cuGraphInstantiateWithFlags, &gpu->graph, graph, 0);
    gpu->cuda->cuGraphDestroy(graph);
    return ready;
}

static bool launch_graph(struct rank *rank, struct error *err)
{
    struct nccl_rank *gpu = nccl_enter(rank, err);
    return gpu && CUDA(gpu->cuda, err, cuGraphLaunch, gpu->graph, gpu->stream);
}

/* In this order: NCCL does not let a communicator go while a graph still refers to it. */
static void release(struct nccl_rank *gpu, int64_t registration)
{
    const struct cuda *cuda = gpu->cuda;
    const struct nccl *nccl = gpu->nccl;
    drop_graph(gpu);
    EACH (buffer, &gpu->buffers)
        if (buffer->registration)
            (registration == REGISTER_LOCAL ? nccl->ncclCommDeregister
                                            : nccl->ncclCommWindowDeregister)(gpu->comm, buffer->registration);
    if (gpu->comm)
        nccl->ncclCommDestroy(gpu->comm);
    EACH (buffer, &gpu->buffers)
        if (nccl->ncclMemAlloc)
            nccl->ncclMemFree(buffer->address);
        else
            cuda->cuMemFree_v2((cuda_address)buffer->address);
    EACH (event, &gpu->marks)
        cuda->cuEventDestroy_v2(*event);
    cuda->cuMemFreeHost(gpu->staging);
    if (gpu->stream)
        cuda->cuStreamDestroy_v2(gpu->stream);
    cuda->cuDevicePrimaryCtxRelease_v2(gpu->device);
}

static void close_rank(struct rank *rank, bool abort)
{
    struct nccl_rank *gpu = rank->state;
    struct error ignored;
    if (!gpu)
        return;
    /* After a failure, freeing would wait for a GPU that may never answer. The process's end frees it all. */
    if (gpu->context && nccl_enter(rank, &ignored)) {
        if (!abort) {
            release(gpu, rank->options->registration);
        } else if (gpu->comm) {
            drop_graph(gpu);
            gpu->nccl->ncclCommAbort(gpu->comm);
        }
    }
    list_free(&gpu->buffers);
    list_free(&gpu->marks);
    free(gpu);
    rank->state = NULL;
}

const struct backend nccl_backend = {
    .queues = true,
    .view_bytes = STAGING_BYTES,
    .describe = describe,
    .open = open_rank,
    .largest_buffer = largest_buffer,
    .free_memory = free_memory,
    .address = address,
    .connect = connect_ranks,
    .allocate = allocate,
    .write = write_buffer,
    .copy = copy_buffer,
    .view = view_buffer,
    .start = nccl_start,
    .transfer = nccl_transfer,
    .wait = nccl_wait,
    .reserve_marks = reserve_marks,
    .mark = mark,
    .between_marks = between_marks,
    .begin_graph = begin_graph,
    .end_graph = end_graph,
    .launch_graph = launch_graph,
    .close = close_rank,
};
