/* The order of a GPU's steps. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "checks/gpu/gpu_session.h"
#include "node/affinity.h"
#include "node/gpu_users.h"
#include "node/probe.h"

#define TASK(...) FIELD(struct burn_task, __VA_ARGS__)
const struct shape burn_task_shape = {
    .size = sizeof(struct burn_task),
    .fields = SHAPE_FIELDS(TASK(backend, CHOICE, .choices = backend_names), TASK(only_load, BOOL), TASK(load_s, REAL),
                           TASK(passes, INT), TASK(memory_bytes, INT), TASK(turns, INT), TASK(patience_s, REAL),
                           TASK(use_busy_gpus, BOOL), TASK(neighbours, TEXT, .list = true)),
};

/* Whoever uses one GPU of a node would feel the load on the others. `busy` gets that GPU's name. */
static bool node_is_idle(const struct gpu_session *rig, char **busy, struct error *err)
{
    if (!gpu_is_idle(rig->test.pci, err))
        return false;
    EACH (pci, &rig->task->neighbours) {
        if (!gpu_is_idle(*pci, err)) {
            *busy = probe_gpu_name(*pci, pci - rig->task->neighbours.at);
            return false;
        }
    }
    return true;
}

static bool describe(struct gpu_session *rig, int64_t ordinal, struct error *err)
{
    struct cuda_device found;
    int major, minor, integrated;
    rig_announce_setup(rig, "finding its GPU");
    const struct cuda *cuda = rig->cuda = cuda_load(err);
    if (!cuda || !cuda_describe((int)ordinal, &found, err) ||
        !CUDA(cuda, err, cuDeviceGetAttribute, &major, CUDA_CAPABILITY_MAJOR, found.handle) ||
        !CUDA(cuda, err, cuDeviceGetAttribute, &minor, CUDA_CAPABILITY_MINOR, found.handle) ||
        !CUDA(cuda, err, cuDeviceGetAttribute, &integrated, CUDA_INTEGRATED, found.handle))
        return false;
    rig->device = found.handle;
    rig->capability = 10 * major + minor;
    rig->integrated = integrated;
    rig->test.pci = xstrdup(found.pci);
    /* A node's GPUs are numbered by ordinal only while none has fallen off the bus. */
    return ((size_t)ordinal < rig->task->neighbours.count && streq(found.pci, rig->task->neighbours.at[ordinal])) ||
           FAIL_AS(err, "cuda-failed", "CUDA now shows the GPU at %s in its place", found.pci);
}

/* Beside a Grace CPU, the kernel may keep cached files in a GPU's memory. CUDA counts them as taken. */
static int64_t cached_bytes(const char *pci)
{
    int node = nvml_gpu_modes(pci).numa_node;
    AUTO_FREE char *table = node < 0 ? NULL : system_file_read("/sys/devices/system/node/node%d/meminfo", node);
    const char *line = table ? strstr(table, "FilePages:") : NULL;
    return line ? strtoll(line + strlen("FilePages:"), NULL, 10) * KIB : 0;
}

/* NVML does not list the processes of other containers, but their memory shows. */
static bool is_unoccupied(struct gpu_session *rig, struct error *err)
{
    size_t free, total;
    if (!CUDA(rig->cuda, err, cuMemGetInfo_v2, &free, &total))
        return false;
    int64_t used = (int64_t)(total - free) - cached_bytes(rig->test.pci);
    return rig->task->use_busy_gpus || rig->integrated || used <= MAX((int64_t)total / 5, 3 * GIB / 2) ||
           FAIL_AS(err, "gpu-busy", "%s of its %s are taken, so it got no load", bytes_label(used).text,
                   bytes_label((int64_t)total).text);
}

/* Without it, the memory and the copies are still tested. */
static bool open_cublas(struct gpu_session *rig, struct error *err)
{
    int version;
    if (!CUDA(rig->cuda, err, cuDriverGetVersion, &version))
        return false;
    rig->cublas = cublas_load(version, err);
    if (rig->cublas && CUBLAS(rig->cublas, err, cublasCreate_v2, &rig->blas)) {
        rig->test.library = xstrdup(rig->cublas->version);
        return CUBLAS(rig->cublas, err, cublasSetStream_v2, rig->blas, rig->stream);
    }
    rig->blas = NULL;
    return rig_forgo_cublas(rig, err);
}

static bool open_gpu(struct gpu_session *rig, struct error *err)
{
    const struct cuda *cuda = rig->cuda;
    struct affinity affinity;
    size_t free_bytes;
    rig_announce_setup(rig, "opening its GPU");
    affinity_read(&affinity);
    affinity_bind(&affinity, &(struct device){.pci = rig->test.pci}, 1);
    watch_open(&rig->watch, rig->test.pci, &rig->test.sensors);
    if (!CUDA(cuda, err, cuDevicePrimaryCtxRetain, &rig->context, rig->device) ||
        !CUDA(cuda, err, cuCtxSetCurrent, rig->context) || !is_unoccupied(rig, err) ||
        !CUDA(cuda, err, cuStreamCreate, &rig->stream, CUDA_STREAM_NON_BLOCKING) ||
        !CUDA(cuda, err, cuEventCreate, &rig->marks[0], 0) || !CUDA(cuda, err, cuEventCreate, &rig->marks[1], 0) ||
        !open_cublas(rig, err) || !rig_free_bytes(rig, &free_bytes, err))
        return false;
    int64_t side = rig->test.matrix_size = burn_matrix_size(free_bytes);
    rig->pinned_bytes = (size_t)(side * side) * sizeof(float);
    return CUDA(cuda, err, cuMemAllocHost_v2, (void **)&rig->pinned, rig->pinned_bytes) ||
           FAIL_IN(err, "pinning %s of host memory", bytes_label((int64_t)rig->pinned_bytes).text);
}

static void close_gpu(struct gpu_session *rig)
{
    const struct cuda *cuda = rig->cuda;
    rig_announce_setup(rig, "closing its GPU");
    if (rig->blas)
        rig->cublas->cublasDestroy_v2(rig->blas);
    cuda->cuMemFreeHost(rig->pinned);
    cuda->cuEventDestroy_v2(rig->marks[0]);
    cuda->cuEventDestroy_v2(rig->marks[1]);
    cuda->cuStreamDestroy_v2(rig->stream);
    cuda->cuDevicePrimaryCtxRelease_v2(rig->device);
}

static bool take_step(struct gpu_session *rig, bool (*step)(struct gpu_session *, struct error *), struct error *err)
{
    if (!step(rig, err))
        return false;
    watch_errors(&rig->watch);
    rig_report(rig);
    return true;
}

/* GPUs share PCIe switches and the host's memory, so those of a node take turns. */
static bool copy_in_turn(struct gpu_session *rig, int64_t ordinal, struct error *err)
{
    for (int64_t turn = 0; turn < rig->task->turns; turn++)
        if ((turn == ordinal && !take_step(rig, burn_host_copies, err)) || !bootstrap_barrier(rig->bootstrap, err))
            return false;
    return true;
}

/* The first barrier is the one after which our own contexts may appear on the GPUs. */
static bool take_steps(struct gpu_session *rig, int64_t ordinal, char **busy, struct error *err)
{
    const struct burn_task *task = rig->task;
    if (!describe(rig, ordinal, err) || !(task->use_busy_gpus || node_is_idle(rig, busy, err)) ||
        !bootstrap_barrier(rig->bootstrap, err) || !open_gpu(rig, err) || !bootstrap_barrier(rig->bootstrap, err))
        return false;
    if (!task->only_load && !(copy_in_turn(rig, ordinal, err) && take_step(rig, burn_memory_bandwidth, err)))
        return false;
    if (rig->blas && !take_step(rig, burn_matrices, err))
        return false;
    /* Last, when the memory is warm. */
    return task->only_load || take_step(rig, burn_memory_pattern, err);
}

/* It is reported before NVML is asked for the Xid behind it, which may hang in turn. Nothing is freed, since that would
 * wait for the GPU. */
static void give_up(struct gpu_session *rig, const char *busy, const struct error *err)
{
    *PUSH(&rig->test.stops) = (struct worker_stop){
        .kind = streq(err->cause, "gpu-hung")    ? STOP_STALLED
                : streq(err->cause, "peer-lost") ? STOP_ENDED
                                                 : STOP_FAILED,
        .process = UNKNOWN,
        .device = xstrdup(busy),
        .cause = xstrdup(err->cause),
        .detail = streq(err->cause, "gpu-busy") ? xstrdup(err->message)
                                                : xformat("stopped while %s: %s", rig->doing, err->message)};
    rig_report(rig);
    rig->bootstrap->announce(rig->bootstrap, "asking NVML why its GPU failed", 5);
    watch_errors(&rig->watch);
    rig_report(rig);
    rig->events->on_failure(rig->events->owner, err, busy);
}

void burn_task_run(const struct burn_task *task, int64_t ordinal, struct bootstrap *bootstrap,
                   const struct task_events *events)
{
    struct gpu_session rig = {.task = task, .bootstrap = bootstrap, .events = events};
    struct error err;
    AUTO_FREE char *busy = NULL;
    shape_init(&gpu_test_shape, &rig.test);
    if (task->backend == BACKEND_HOST) {
        bootstrap->announce(bootstrap, "loading its CPUs", task->load_s + task->patience_s);
        burn_cpus(task->load_s, &rig.test);
        rig_report(&rig);
    } else if (take_steps(&rig, ordinal, &busy, &err)) {
        rig.test.complete = true;
        rig_report(&rig);
        close_gpu(&rig);
    } else {
        give_up(&rig, busy, &err);
    }
    watch_close(&rig.watch);
    free(rig.doing);
    shape_clear(&gpu_test_shape, &rig.test);
}

static bool work(struct task_context *context, const json_t *description, struct error *err)
{
    struct burn_task task;
    shape_init(&burn_task_shape, &task);
    bool read = shape_read(&burn_task_shape, &task, description, err);
    if (read)
        burn_task_run(&task, context->first_gpu, context->bootstrap, &context->events);
    shape_clear(&burn_task_shape, &task);
    return read;
}

const struct task_type burn_task_type = {"burn", .work = work};
