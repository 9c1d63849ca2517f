#include "gpu/nvidia/cublas.h"

#include <stdio.h>

#include "base/memory.h"

enum { OLDEST_MAJOR = 11 };

static struct cublas cublas;

bool cublas_ok(unsigned code, const char *call, struct error *err)
{
    if (code == CUBLAS_OK)
        return true;
    const char *meaning = cublas.cublasGetStatusString ? cublas.cublasGetStatusString(code) : NULL;
    bool misfit = code == CUBLAS_NOT_STARTED || code == CUBLAS_OTHER_GPU || code == CUBLAS_UNSUPPORTED;
    return FAIL_AS(err,
                   misfit                     ? "cublas-missing"
                   : code == CUBLAS_NO_MEMORY ? "out-of-memory"
                                              : "cuda-failed",
                   "%s of %s failed with status %u: %s", call, cublas.path, code, meaning ? meaning : "no description");
}

static bool load_major(int major, struct error *err)
{
#define NEEDED(result, name, parameters) {#name, offsetof(struct cublas, name), false},
#define OPTIONAL(result, name, parameters) {#name, offsetof(struct cublas, name), true},
    static const struct library_call calls[] = {CUBLAS_CALLS(NEEDED) CUBLAS_NEWER_CALLS(OPTIONAL){0}};
    AUTO_FREE char *soname = xformat("libcublas.so.%d", major), *toolkit = xformat("/usr/local/cuda-%d/lib64", major);
    /* From CUDA 13 on, pip puts all of NVIDIA's libraries in one folder. */
    AUTO_FREE char *pip_folder = major >= 13 ? xformat("nvidia/cu%d/lib", major) : xstrdup("nvidia/cublas/lib");
    const char *const also[] = {"/usr/local/cuda/lib64", "/usr/local/cuda/lib", toolkit, "/usr/local/nvidia/lib64",
                                NULL};
    const struct library_search search = {soname, "SHAKEDOWN_LIBCUBLAS", pip_folder, also, "cublas-missing"};
    return library_load(&search, calls, &cublas, cublas.path, sizeof cublas.path, err);
}

const struct cublas *cublas_load(int cuda_version, struct error *err)
{
    int newest = MAX(cuda_version / 1000, OLDEST_MAJOR), major, minor, patch;
    struct error ignored; /* the error names the release that fits the driver */
    bool loaded = load_major(newest, err);
    for (int older = newest - 1; !loaded && older >= OLDEST_MAJOR; older--)
        loaded = load_major(older, &ignored);
    if (!loaded || !CUBLAS(&cublas, err, cublasGetProperty, CUBLAS_MAJOR, &major) ||
        !CUBLAS(&cublas, err, cublasGetProperty, CUBLAS_MINOR, &minor) ||
        !CUBLAS(&cublas, err, cublasGetProperty, CUBLAS_PATCH, &patch))
        return NULL;
    snprintf(cublas.version, sizeof cublas.version, "cuBLAS %d.%d.%d", major, minor, patch);
    if (major >= OLDEST_MAJOR && major <= newest)
        return &cublas;
    error_set(err, "cublas-missing", "%s is %s, and with this driver it must be from %d to %d", cublas.path,
              cublas.version, OLDEST_MAJOR, newest);
    return NULL;
}
