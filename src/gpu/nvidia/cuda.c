#include "gpu/nvidia/cuda.h"

#include <ctype.h>

#include "base/text.h"

static struct cuda cuda;

static const char *cause_of(unsigned code)
{
    switch (code) {
    case CUDA_OUT_OF_MEMORY:
        return "out-of-memory";
    case CUDA_STUB_LIBRARY:
        return "driver-missing";
    case CUDA_DEVICE_UNAVAILABLE:
        return "gpu-busy";
    case CUDA_NO_DEVICE:
        return "gpu-missing";
    case CUDA_ECC_UNCORRECTABLE:
        return "gpu-memory-errors";
    case CUDA_SYSTEM_NOT_READY:
        return "fabric-manager-down";
    case CUDA_DRIVER_MISMATCH:
    case CUDA_COMPAT_UNSUPPORTED:
        return "driver-mismatch";
    default:
        return "cuda-failed";
    }
}

bool cuda_ok(unsigned code, const char *call, struct error *err)
{
    if (code == CUDA_OK)
        return true;
    const char *meaning = NULL;
    if (cuda.cuGetErrorString(code, &meaning) != CUDA_OK || !meaning)
        meaning = code == CUDA_STUB_LIBRARY ? "this libcuda is the toolkit's stub, not the driver" : "no description";
    return FAIL_AS(err, cause_of(code), "%s failed with CUDA error %u: %s", call, code, meaning);
}

const struct cuda *cuda_load(struct error *err)
{
#define NEEDED(result, name, parameters) {#name, offsetof(struct cuda, name), false},
#define OPTIONAL(result, name, parameters) {#name, offsetof(struct cuda, name), true},
    static const struct library_call calls[] = {CUDA_CALLS(NEEDED) CUDA_NEWER_CALLS(OPTIONAL){0}};
    static const char *const also[] = {"/usr/local/nvidia/lib64", "/usr/lib/wsl/lib", NULL};
    static const struct library_search search = {"libcuda.so.1", "SHAKEDOWN_LIBCUDA", NULL, also, "driver-missing"};
    static bool ready;
    if (!ready)
        ready = library_load(&search, calls, &cuda, cuda.path, sizeof cuda.path, err) && CUDA(&cuda, err, cuInit, 0);
    return ready ? &cuda : NULL;
}

bool cuda_describe(int ordinal, struct cuda_device *device, struct error *err)
{
    if (!cuda_load(err) || !CUDA(&cuda, err, cuDeviceGet, &device->handle, ordinal) ||
        !CUDA(&cuda, err, cuDeviceGetName, device->model, sizeof device->model, device->handle) ||
        !CUDA(&cuda, err, cuDeviceGetPCIBusId, device->pci, sizeof device->pci, device->handle))
        return false;
    for (char *c = device->pci; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return true;
}

char *cuda_uuid(const struct cuda_device *device)
{
    unsigned char bytes[CUDA_UUID_BYTES];
    struct text uuid = {0};
    if (!cuda.cuDeviceGetUuid || cuda.cuDeviceGetUuid((struct CUuuid_st *)bytes, device->handle) != CUDA_OK)
        return NULL;
    text_add(&uuid, "GPU");
    for (int i = 0; i < CUDA_UUID_BYTES; i++)
        text_add(&uuid, "%s%02x", i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", bytes[i]);
    return text_take(&uuid);
}
