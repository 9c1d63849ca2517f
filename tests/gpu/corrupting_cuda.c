/* For SHAKEDOWN_LIBCUDA: the machine's own libcuda, except that every third copy to the host finds a changed byte in
 * GPU memory. This library depends on libcuda.so.1, so dlsym finds all other calls there. */
#include <dlfcn.h>

#include "gpu/nvidia/cuda.h"

unsigned cuMemsetD8Async(cuda_address start, unsigned char value, size_t bytes, cuda_stream stream);

unsigned cuMemcpyDtoHAsync_v2(void *to, cuda_address from, size_t bytes, cuda_stream stream)
{
    static unsigned copies;
    unsigned (*copy)(void *, cuda_address, size_t, cuda_stream) = dlsym(RTLD_NEXT, "cuMemcpyDtoHAsync_v2");
    unsigned code = ++copies % 3 ? CUDA_OK : cuMemsetD8Async(from + bytes / 2 + 2, (unsigned char)copies, 1, stream);
    return code == CUDA_OK ? copy(to, from, bytes, stream) : code;
}
