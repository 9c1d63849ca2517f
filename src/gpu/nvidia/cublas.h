/* The part of cuBLAS 11 to 13 that we use. tests/system/test_vendor.py compares this with the real cublas_api.h. */
#pragma once

#include "gpu/nvidia/cuda.h"

typedef struct cublasContext *cublas_handle;

#define CUBLAS_CONSTANTS(X)                                  \
    X(CUBLAS_OK, CUBLAS_STATUS_SUCCESS, 0)                   \
    X(CUBLAS_NOT_STARTED, CUBLAS_STATUS_NOT_INITIALIZED, 1)  \
    X(CUBLAS_NO_MEMORY, CUBLAS_STATUS_ALLOC_FAILED, 3)       \
    X(CUBLAS_INVALID, CUBLAS_STATUS_INVALID_VALUE, 7)        \
    X(CUBLAS_OTHER_GPU, CUBLAS_STATUS_ARCH_MISMATCH, 8)      \
    X(CUBLAS_RUN_FAILED, CUBLAS_STATUS_EXECUTION_FAILED, 13) \
    X(CUBLAS_UNSUPPORTED, CUBLAS_STATUS_NOT_SUPPORTED, 15)   \
    X(CUBLAS_PLAIN, CUBLAS_OP_N, 0)                          \
    X(CUBLAS_TRANSPOSED, CUBLAS_OP_T, 1)                     \
    X(CUBLAS_FP32, CUDA_R_32F, 0)                            \
    X(CUBLAS_FP16, CUDA_R_16F, 2)                            \
    X(CUBLAS_BF16, CUDA_R_16BF, 14)                          \
    X(CUBLAS_SUM_IN_FP32, CUBLAS_COMPUTE_32F, 68)            \
    X(CUBLAS_FP32_AS_TF32, CUBLAS_COMPUTE_32F_FAST_TF32, 77) \
    X(CUBLAS_BEST_ALGORITHM, CUBLAS_GEMM_DEFAULT, -1)        \
    X(CUBLAS_MAJOR, MAJOR_VERSION, 0)                        \
    X(CUBLAS_MINOR, MINOR_VERSION, 1)                        \
    X(CUBLAS_PATCH, PATCH_LEVEL, 2)

#define CUBLAS_CALLS(X)                                                                                           \
    X(unsigned, cublasGetProperty, (unsigned, int *))                                                             \
    X(unsigned, cublasCreate_v2, (cublas_handle *))                                                               \
    X(unsigned, cublasDestroy_v2, (cublas_handle))                                                                \
    X(unsigned, cublasSetStream_v2, (cublas_handle, cuda_stream))                                                 \
    X(unsigned, cublasSaxpy_v2, (cublas_handle, int, const float *, const float *, int, float *, int))            \
    X(unsigned, cublasGemmEx,                                                                                     \
      (cublas_handle, unsigned, unsigned, int, int, int, const void *, const void *, unsigned, int, const void *, \
       unsigned, int, const void *, void *, unsigned, int, unsigned, int))

/* These exist from cuBLAS 11.6 on. */
#define CUBLAS_NEWER_CALLS(X) X(const char *, cublasGetStatusString, (unsigned))

enum { CUBLAS_CONSTANTS(LIBRARY_CONSTANT) };
