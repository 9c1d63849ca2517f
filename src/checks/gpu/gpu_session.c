#include "checks/gpu/gpu_session.h"

#include "base/clock.h"
#include "base/text.h"

/* Beyond the task's patience. cuBLAS is half a gigabyte, which may come from a shared file system. */
enum { SETUP_S = 120 };

void rig_report(struct gpu_session *rig)
{
    rig->events->on_fact(rig->events->owner, json_pack("{so}", "test", shape_write(&gpu_test_shape, &rig->test)));
}

void rig_announce(struct gpu_session *rig, const char *doing)
{
    /* The host's own part takes seconds, and a wait that overruns is to be told from a process that is stuck. */
    replace_string(&rig->doing, doing);
    rig->bootstrap->announce(rig->bootstrap, doing, 2 * rig->task->patience_s);
}

void rig_announce_setup(struct gpu_session *rig, const char *doing)
{
    replace_string(&rig->doing, doing);
    rig->bootstrap->announce(rig->bootstrap, doing, rig->task->patience_s + SETUP_S);
}

bool rig_forgo_cublas(struct gpu_session *rig, const struct error *err)
{
    if (!streq(err->cause, "cublas-missing"))
        return false;
    problem_set(&rig->test.cublas_problem, err->cause, err->message);
    if (rig->blas)
        rig->cublas->cublasDestroy_v2(rig->blas);
    rig->blas = NULL;
    return true;
}

bool rig_free_bytes(struct gpu_session *rig, size_t *bytes, struct error *err)
{
    size_t total;
    return CUDA(rig->cuda, err, cuMemGetInfo_v2, bytes, &total);
}

bool rig_allocate(struct gpu_session *rig, cuda_address *address, size_t bytes, struct error *err)
{
    return CUDA(rig->cuda, err, cuMemAlloc_v2, address, bytes) ||
           FAIL_IN(err, "allocating %s of GPU memory", bytes_label((int64_t)bytes).text);
}

bool rig_wait(struct gpu_session *rig, struct error *err)
{
    double started_s = clock_now_s();
    for (;;) {
        /* Read first, so that a process that was held up asks once more before it blames the GPU. */
        double waited_s = clock_now_s() - started_s;
        unsigned code = rig->cuda->cuStreamQuery(rig->stream);
        if (code != CUDA_NOT_READY)
            return cuda_ok(code, "cuStreamQuery", err);
        if (waited_s > rig->task->patience_s)
            return FAIL_AS(err, "gpu-hung", "the GPU did not finish within %g s", rig->task->patience_s);
        clock_sleep_s(fmin(20e-6 + waited_s / 16, 1e-3));
    }
}

bool rig_mark(struct gpu_session *rig, int mark, struct error *err)
{
    return CUDA(rig->cuda, err, cuEventRecord, rig->marks[mark], rig->stream);
}

bool rig_write(struct gpu_session *rig, cuda_address to, const void *pinned, size_t bytes, struct error *err)
{
    return CUDA(rig->cuda, err, cuMemcpyHtoDAsync_v2, to, pinned, bytes, rig->stream);
}

bool rig_read(struct gpu_session *rig, void *pinned, cuda_address from, size_t bytes, struct error *err)
{
    return CUDA(rig->cuda, err, cuMemcpyDtoHAsync_v2, pinned, from, bytes, rig->stream);
}

bool rig_elapsed(struct gpu_session *rig, double *seconds, struct error *err)
{
    float time_ms = 0;
    bool read = rig_wait(rig, err) && CUDA(rig->cuda, err, cuEventElapsedTime, &time_ms, rig->marks[0], rig->marks[1]);
    *seconds = time_ms / 1e3;
    return read && (time_ms > 0 || FAIL_AS(err, "cuda-failed", "the GPU's clock gave %g ms for its work", time_ms));
}
