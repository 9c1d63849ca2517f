/* The BLAS operations of gpu/gpu.h, on cuBLAS. */
#include "gpu/nvidia/cublas.h"

#include <stdio.h>

#include "base/memory.h"
#include "gpu/nvidia/ops.h"

enum { OLDEST_MAJOR = 11, AMPERE_CAPABILITY = 80 };

static struct cublas {
    CUBLAS_CALLS(LIBRARY_POINTER)
    CUBLAS_NEWER_CALLS(LIBRARY_POINTER)
    char path[PATH_MAX];
    char version[48];
} cublas;

static bool cublas_ok(unsigned code, const char *call, struct error *err)
{
    if (code == CUBLAS_OK)
        return true;
    const char *meaning = cublas.cublasGetStatusString ? cublas.cublasGetStatusString(code) : NULL;
    bool unusable = code == CUBLAS_NOT_STARTED || code == CUBLAS_OTHER_GPU || code == CUBLAS_UNSUPPORTED;
    return FAIL_AS(err,
                   unusable                   ? "cublas-missing"
                   : code == CUBLAS_NO_MEMORY ? "out-of-memory"
                                              : "cuda-failed",
                   "%s of %s failed with status %u: %s", call, cublas.path, code, meaning ? meaning : "no description");
}

#define CUBLAS(err, call, ...) cublas_ok(cublas.call(__VA_ARGS__), #call, (err))

static bool load_major(int major, struct error *err)
{
    typedef struct cublas library_table;
    static const struct library_call calls[] = {CUBLAS_CALLS(LIBRARY_NEEDED) CUBLAS_NEWER_CALLS(LIBRARY_OPTIONAL){0}};
    AUTO_FREE char *soname = xformat("libcublas.so.%d", major), *toolkit = xformat("/usr/local/cuda-%d/lib64", major);
    /* From CUDA 13 on, pip puts all of NVIDIA's libraries in one folder. */
    AUTO_FREE char *pip_folder = major >= 13 ? xformat("nvidia/cu%d/lib", major) : xstrdup("nvidia/cublas/lib");
    const char *const also[] = {"/usr/local/cuda/lib64", "/usr/local/cuda/lib", toolkit, "/usr/local/nvidia/lib64",
                                NULL};
    const struct library_search search = {soname, "SHAKEDOWN_LIBCUBLAS", pip_folder, also, "cublas-missing"};
    return library_load(&search, calls, &cublas, cublas.path, sizeof cublas.path, err);
}

/* Loads the newest installed release that a driver for `cuda_version`, such as 12040, can run. */
static bool load(int cuda_version, struct error *err)
{
    int newest = MAX(cuda_version / 1000, OLDEST_MAJOR), major, minor, patch;
    struct error ignored; /* `err` keeps the message about the release that matches the driver */
    bool loaded = load_major(newest, err);
    for (int older = newest - 1; !loaded && older >= OLDEST_MAJOR; older--)
        loaded = load_major(older, &ignored);
    if (!loaded || !CUBLAS(err, cublasGetProperty, CUBLAS_MAJOR, &major) ||
        !CUBLAS(err, cublasGetProperty, CUBLAS_MINOR, &minor) || !CUBLAS(err, cublasGetProperty, CUBLAS_PATCH, &patch))
        return false;
    snprintf(cublas.version, sizeof cublas.version, "cuBLAS %d.%d.%d", major, minor, patch);
    return (major >= OLDEST_MAJOR && major <= newest) ||
           FAIL_AS(err, "cublas-missing", "%s is %s, but this driver needs a version from %d to %d", cublas.path,
                   cublas.version, OLDEST_MAJOR, newest);
}

static bool create(struct gpu_blas **blas, struct error *err)
{
    int cuda_version;
    return cuda_ops.version(&cuda_version, err) && load(cuda_version, err) &&
           CUBLAS(err, cublasCreate_v2, (cublas_handle *)blas);
}

static void destroy(struct gpu_blas *blas)
{
    cublas.cublasDestroy_v2((cublas_handle)blas);
}

static const char *version(void)
{
    return cublas.version;
}

static bool set_stream(struct gpu_blas *blas, struct gpu_stream *stream, struct error *err)
{
    return CUBLAS(err, cublasSetStream_v2, (cublas_handle)blas, (cuda_stream)stream);
}

/* BF16 and TF32 came with Ampere. */
static bool supports_type(int capability, enum datatype type)
{
    return type == TYPE_HALF || capability >= AMPERE_CAPABILITY;
}

static bool queue_gemm(struct gpu_blas *blas, const struct gpu_gemm *gemm, struct error *err)
{
    unsigned element = gemm->type == TYPE_BFLOAT16 ? CUBLAS_BF16 : gemm->type == TYPE_HALF ? CUBLAS_FP16 : CUBLAS_FP32;
    unsigned compute = gemm->type == TYPE_FLOAT ? CUBLAS_FP32_AS_TF32 : CUBLAS_SUM_IN_FP32;
    int side = gemm->side;
    return CUBLAS(err, cublasGemmEx, (cublas_handle)blas, CUBLAS_TRANSPOSED, CUBLAS_PLAIN, side, side, side,
                  &gemm->alpha, (void *)gemm->a, element, side, (void *)gemm->b, element, side, &gemm->beta,
                  (void *)gemm->c, gemm->fp32_result ? CUBLAS_FP32 : element, side, compute, CUBLAS_BEST_ALGORITHM);
}

static bool queue_add(struct gpu_blas *blas, gpu_address x, gpu_address y, int count, struct error *err)
{
    return CUBLAS(err, cublasSaxpy_v2, (cublas_handle)blas, count, &(float){1}, (const float *)x, 1, (float *)y, 1);
}

const struct gpu_blas_ops cublas_ops = {
    .create = create,
    .destroy = destroy,
    .version = version,
    .set_stream = set_stream,
    .supports_type = supports_type,
    .gemm = queue_gemm,
    .add = queue_add,
};
