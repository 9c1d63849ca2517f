/* Copies to, from and within a GPU's memory, and the pattern test, which is made of copies too. */
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "checks/gpu/gpu_session.h"
#include "sweep/worker/pattern.h"

/* The best of the trials counts: what slows one is passing, and a fault slows all. */
enum { TRIALS = 4, HOST_COPIES = 4, DEVICE_COPIES = 16 };

/* Far more than any GPU's cache. */
#define DEVICE_COPY_BYTES ((size_t)GIB)

struct copy {
    enum figure figure;
    cuda_address device, other;
    size_t bytes;
    int repeats;
    bool adds; /* by a kernel, to what is there */
};

static bool start_copy(struct gpu_session *rig, const struct copy *copy, struct error *err)
{
    if (copy->adds)
        return CUBLAS(rig->cublas, err, cublasSaxpy_v2, rig->blas, (int)(copy->bytes / sizeof(float)), &(float){1},
                      (const float *)copy->device, 1, (float *)copy->other, 1);
    if (copy->figure == FIGURE_MEMORY)
        return CUDA(rig->cuda, err, cuMemcpyDtoDAsync_v2, copy->other, copy->device, copy->bytes, rig->stream);
    return copy->figure == FIGURE_TO_GPU ? rig_write(rig, copy->device, rig->pinned, copy->bytes, err)
                                         : rig_read(rig, rig->pinned, copy->device, copy->bytes, err);
}

/* The copy before the first mark keeps the GPU at work while the others are queued. */
static bool time_copies(struct gpu_session *rig, const struct copy *copy, struct error *err)
{
    double best_s = INFINITY, seconds;
    for (int trial = 0; trial < TRIALS; trial++) {
        bool queued = start_copy(rig, copy, err) && rig_mark(rig, 0, err);
        for (int i = 0; queued && i < copy->repeats; i++)
            queued = start_copy(rig, copy, err);
        if (!queued || !rig_mark(rig, 1, err))
            return false;
        if (copy->figure != FIGURE_MEMORY)
            watch_link(&rig->watch);
        if (!rig_elapsed(rig, &seconds, err))
            return false;
        best_s = fmin(best_s, seconds);
    }
    /* Within the GPU, a copy reads one buffer and writes the other. A sum reads both. */
    int passages = copy->adds ? 3 : copy->figure == FIGURE_MEMORY ? 2 : 1;
    double *gbs = &rig->test.measured.of[copy->figure];
    *gbs = fmax(*gbs, passages * (double)copy->bytes * copy->repeats / best_s / 1e9);
    return true;
}

bool burn_host_copies(struct gpu_session *rig, struct error *err)
{
    struct copy copy = {.figure = FIGURE_TO_GPU, .bytes = rig->pinned_bytes, .repeats = HOST_COPIES};
    rig_announce(rig, "copying to and from the host");
    memset(rig->pinned, 0xa5, rig->pinned_bytes);
    if (!rig_allocate(rig, &copy.device, copy.bytes, err) || !time_copies(rig, &copy, err))
        return false;
    copy.figure = FIGURE_FROM_GPU;
    return time_copies(rig, &copy, err) && CUDA(rig->cuda, err, cuMemFree_v2, copy.device);
}

/* The better of a copy and a kernel counts, since the copy engines of some healthy GPUs reach half of the rate. */
bool burn_memory_bandwidth(struct gpu_session *rig, struct error *err)
{
    struct copy copy = {.figure = FIGURE_MEMORY, .repeats = DEVICE_COPIES};
    size_t free_bytes;
    rig_announce_setup(rig, "copying within its memory");
    if (!rig_free_bytes(rig, &free_bytes, err))
        return false;
    copy.bytes = MIN(DEVICE_COPY_BYTES, free_bytes / 4 / KIB * KIB);
    if (!rig_allocate(rig, &copy.device, copy.bytes, err) || !rig_allocate(rig, &copy.other, copy.bytes, err) ||
        !CUDA(rig->cuda, err, cuMemsetD8Async, copy.device, 0xa5, copy.bytes, rig->stream) ||
        !time_copies(rig, &copy, err))
        return false;
    copy.adds = true;
    return (!rig->blas || time_copies(rig, &copy, err) || rig_forgo_cublas(rig, err)) &&
           CUDA(rig->cuda, err, cuMemFree_v2, copy.device) && CUDA(rig->cuda, err, cuMemFree_v2, copy.other);
}

/* The memory is written and read in chunks that fit the CPU's cache. Each takes the noise from SHIFT_BYTES further on
 * than the one before, so that two addresses that reach the same cell show. */
#define CHUNK_BYTES (8 * (size_t)MIB)
enum { SHIFT_BYTES = 64, CHUNKS_IN_A_BLOCK = 128 };

struct pattern_test {
    struct gpu_session *rig;
    LIST(cuda_address) blocks, chunks;
    size_t chunk_bytes, noise_bytes;
    char *noise, *views[2];
};

static const char *noise_of(const struct pattern_test *test, size_t chunk)
{
    /* An odd number of places, since a broken address line is off by a power of two. */
    size_t places = (test->noise_bytes - test->chunk_bytes) / SHIFT_BYTES - 1;
    return test->noise + chunk % places * SHIFT_BYTES;
}

/* The driver needs a little for itself, and free memory may lie in pieces. */
static bool take_memory(struct pattern_test *test, struct error *err)
{
    struct gpu_session *rig = test->rig;
    size_t free_bytes;
    if (!rig_free_bytes(rig, &free_bytes, err))
        return false;
    rig->test.memory.free_bytes = (int64_t)(rig->integrated ? free_bytes / 2 : free_bytes);
    size_t bytes = (size_t)rig->test.memory.free_bytes / 128 * 127;
    if (rig->task->memory_bytes != UNKNOWN)
        bytes = MIN(bytes, (size_t)rig->task->memory_bytes + test->chunk_bytes - 1);
    for (size_t left = bytes / test->chunk_bytes, block = CHUNKS_IN_A_BLOCK; left && block;) {
        cuda_address address;
        block = MIN(block, left);
        unsigned code = rig->cuda->cuMemAlloc_v2(&address, block * test->chunk_bytes);
        if (code == CUDA_OUT_OF_MEMORY) {
            block /= 2;
            continue;
        }
        if (!cuda_ok(code, "cuMemAlloc_v2", err))
            return false;
        *PUSH(&test->blocks) = address;
        for (size_t i = 0; i < block; i++, left--)
            *PUSH(&test->chunks) = address + i * test->chunk_bytes;
    }
    return test->chunks.count || FAIL_AS(err, "out-of-memory", "no memory is free for the pattern test");
}

/* Each odd pass inverts the one before, so that two passes put a 0 and a 1 in every bit. */
static void make_noise(const struct pattern_test *test, int64_t pass)
{
    uint64_t *words = (uint64_t *)test->noise;
    int64_t count = (int64_t)(test->noise_bytes / sizeof *words);
    for (int64_t i = 0; i < count; i++)
        words[i] = pattern_noise(pass / 2 * count + i) ^ (pass % 2 ? UINT64_MAX : 0);
}

static void compare_chunk(const struct pattern_test *test, size_t chunk)
{
    struct memory_test *memory = &test->rig->test.memory;
    const uint64_t *read = (const uint64_t *)test->views[chunk % 2], *written = (const uint64_t *)noise_of(test, chunk);
    if (!memcmp(read, written, test->chunk_bytes))
        return;
    for (size_t i = 0; i < test->chunk_bytes / sizeof *read; i++) {
        memory->wrong_words += read[i] != written[i];
        if (read[i] == written[i] || memory->first_wrong)
            continue;
        memory->first_wrong = xformat("0x%016" PRIx64 " for 0x%016" PRIx64 " at offset 0x%zx", read[i], written[i],
                                      chunk * test->chunk_bytes + i * sizeof *read);
        rig_report(test->rig);
    }
}

/* All is written before any is read. One chunk is compared while the next is on its way. */
static bool run_pass(const struct pattern_test *test, struct error *err)
{
    struct gpu_session *rig = test->rig;
    size_t count = test->chunks.count;
    for (size_t chunk = 0; chunk < count; chunk++) {
        if (chunk % CHUNKS_IN_A_BLOCK == 0) {
            rig_announce(rig, "writing a pattern to its memory");
            if (!rig_wait(rig, err))
                return false;
        }
        if (!rig_write(rig, test->chunks.at[chunk], noise_of(test, chunk), test->chunk_bytes, err))
            return false;
    }
    for (size_t chunk = 0; chunk <= count; chunk++) {
        if (chunk % CHUNKS_IN_A_BLOCK == 0)
            rig_announce(rig, "reading the pattern back");
        if (chunk < count && !rig_read(rig, test->views[chunk % 2], test->chunks.at[chunk], test->chunk_bytes, err))
            return false;
        if (chunk)
            compare_chunk(test, chunk - 1);
        if (!rig_wait(rig, err))
            return false;
    }
    return true;
}

bool burn_memory_pattern(struct gpu_session *rig, struct error *err)
{
    struct memory_test *memory = &rig->test.memory;
    size_t chunk_bytes = MIN(CHUNK_BYTES, rig->pinned_bytes / 4);
    struct pattern_test test = {.rig = rig,
                                .chunk_bytes = chunk_bytes,
                                .noise_bytes = 2 * chunk_bytes,
                                .noise = rig->pinned,
                                .views = {rig->pinned + 2 * chunk_bytes, rig->pinned + 3 * chunk_bytes}};
    rig_announce(rig, "taking its free memory");
    bool ok = take_memory(&test, err);
    for (int64_t pass = 0; ok && pass < rig->task->passes; pass++) {
        memory->wrong_words = MAX(memory->wrong_words, 0);
        make_noise(&test, pass);
        ok = run_pass(&test, err);
        memory->passes = pass + ok;
        memory->tested_bytes = memory->passes ? (int64_t)(test.chunks.count * chunk_bytes) : 0;
    }
    rig_announce(rig, "freeing its memory");
    EACH (block, &test.blocks)
        ok = ok && CUDA(rig->cuda, err, cuMemFree_v2, *block);
    list_free(&test.blocks);
    list_free(&test.chunks);
    return ok;
}
