/* Measures the bandwidth between the host and a GPU, and within the GPU's memory. */
#include <string.h>

#include "base/units.h"
#include "checks/gpu/gpu_session.h"

/* The fastest trial counts, because a disturbance slows only some trials and a fault slows all of them. */
enum { TRIALS = 4, HOST_COPIES = 4, DEVICE_COPIES = 16 };

/* This is far larger than the cache of any GPU. */
#define DEVICE_COPY_BYTES ((size_t)GIB)

struct copy {
    enum gpu_rate rate;
    gpu_address device, other;
    size_t bytes;
    int repeats;
    bool adds; /* a kernel adds `device` to `other`, in place of a copy */
};

static bool start_copy(struct gpu_session *session, const struct copy *copy, struct error *err)
{
    if (copy->adds)
        return session->blas_ops->add(session->blas, copy->device, copy->other, (int)(copy->bytes / sizeof(float)),
                                      err);
    if (copy->rate == GPU_RATE_MEMORY)
        return session->runtime->copy_within_gpu(copy->other, copy->device, copy->bytes, session->stream, err);
    return copy->rate == GPU_RATE_TO_GPU ? session_write(session, copy->device, session->pinned, copy->bytes, err)
                                         : session_read(session, session->pinned, copy->device, copy->bytes, err);
}

/* One untimed copy keeps the GPU busy while the timed ones are queued. */
static bool time_copies(struct gpu_session *session, const struct copy *copy, struct error *err)
{
    double best_s = INFINITY, seconds;
    for (int trial = 0; trial < TRIALS; trial++) {
        bool queued = start_copy(session, copy, err) && session_record_event(session, EVENT_START, err);
        for (int i = 0; queued && i < copy->repeats; i++)
            queued = start_copy(session, copy, err);
        if (!queued || !session_record_event(session, EVENT_END, err))
            return false;
        if (copy->rate != GPU_RATE_MEMORY)
            sampler_read_pcie(&session->sampler);
        if (!session_elapsed(session, &seconds, err))
            return false;
        best_s = fmin(best_s, seconds);
    }
    /* Within the GPU, a copy reads one buffer and writes the other. An addition reads both and writes one. */
    int accesses = copy->adds ? 3 : copy->rate == GPU_RATE_MEMORY ? 2 : 1;
    double *gbs = &session->test.measured.of[copy->rate];
    *gbs = fmax(*gbs, accesses * (double)copy->bytes * copy->repeats / best_s / 1e9);
    return true;
}

bool measure_host_copies(struct gpu_session *session, struct error *err)
{
    struct copy copy = {.rate = GPU_RATE_TO_GPU, .bytes = session->pinned_bytes, .repeats = HOST_COPIES};
    session_announce(session, "copying to and from the host");
    memset(session->pinned, 0xa5, session->pinned_bytes);
    if (!session_allocate(session, &copy.device, copy.bytes, err) || !time_copies(session, &copy, err))
        return false;
    copy.rate = GPU_RATE_FROM_GPU;
    return time_copies(session, &copy, err) && session->runtime->free(copy.device, err);
}

/* The faster of a copy and a kernel counts, because the copy engines of some healthy GPUs reach only half of the memory
 * bandwidth. */
bool measure_memory_bandwidth(struct gpu_session *session, struct error *err)
{
    struct copy copy = {.rate = GPU_RATE_MEMORY, .repeats = DEVICE_COPIES};
    size_t free_bytes;
    session_announce_setup(session, "copying within GPU memory");
    if (!session_free_bytes(session, &free_bytes, err))
        return false;
    copy.bytes = MIN(DEVICE_COPY_BYTES, free_bytes / 4 / KIB * KIB);
    if (!session_allocate(session, &copy.device, copy.bytes, err) ||
        !session_allocate(session, &copy.other, copy.bytes, err) ||
        !session->runtime->fill(copy.device, 0xa5, copy.bytes, session->stream, err) ||
        !time_copies(session, &copy, err))
        return false;
    copy.adds = true;
    return (!session->blas || time_copies(session, &copy, err) || session_continue_without_blas(session, err)) &&
           session->runtime->free(copy.device, err) && session->runtime->free(copy.other, err);
}
