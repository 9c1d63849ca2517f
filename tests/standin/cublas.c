/* libcublas: real matrix multiplications, in the stream's order, which take their time on the GPU's own clock. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/nvidia/cublas.h"
#include "standin.h"

CUBLAS_CALLS(DECLARE)
CUBLAS_NEWER_CALLS(DECLARE)

/* The rate in BF16 and FP16. TF32 has half of it. */
static const double FLOPS = 1e8;

struct cublasContext {
    cuda_context context;
    cuda_stream stream;
    /* The last result is kept with its operands, because nearly all multiplications are the same. */
    char *operands[2];
    struct form {
        int m, n, k, lda, ldb;
        unsigned a_order, b_order, type, sum;
    } form;
    float *product;
    bool flipped;
};

unsigned cublasGetProperty(unsigned which, int *value)
{
    *value = which == CUBLAS_MAJOR ? (int)standin_setting("STANDIN_CUBLAS_CLAIMS", 12) : 0;
    return CUBLAS_OK;
}

const char *cublasGetStatusString(unsigned code)
{
    return "an error of the stand-in";
}

unsigned cublasCreate_v2(cublas_handle *handle)
{
    if (!standin_current())
        return CUBLAS_NOT_STARTED;
    *handle = calloc(1, sizeof **handle);
    (*handle)->context = standin_current();
    return CUBLAS_OK;
}

unsigned cublasDestroy_v2(cublas_handle handle)
{
    free(handle->operands[0]);
    free(handle->operands[1]);
    free(handle->product);
    free(handle);
    return CUBLAS_OK;
}

unsigned cublasSetStream_v2(cublas_handle handle, cuda_stream stream)
{
    handle->stream = stream;
    return standin_stream(handle->context, stream) ? CUBLAS_OK : CUBLAS_INVALID;
}

static size_t size_of(unsigned type)
{
    return type == CUBLAS_FP32 ? 4 : 2;
}

static char *on_device(cublas_handle handle, const void *address, size_t bytes)
{
    long offset = handle->context == standin_current() ? standin_offset(handle->context, address, bytes) : -1;
    return offset < 0 ? NULL : handle->context->memory + offset;
}

static float load(unsigned type, const char *elements, size_t index)
{
    uint32_t bits = type == CUBLAS_FP32 ? ((const uint32_t *)elements)[index] : ((const uint16_t *)elements)[index];
    float value;
    if (type == CUBLAS_FP16) {
        int exponent = (int)(bits >> 10 & 31);
        value = ldexpf((float)((bits & 1023) | (exponent ? 1024 : 0)), (exponent ? exponent : 1) - 25);
        return bits >> 15 ? -value : value;
    }
    bits <<= type == CUBLAS_BF16 ? 16 : 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The narrow types are cut short, and FP16 has no subnormals. */
static void store(unsigned type, char *elements, size_t index, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t size = bits & INT32_MAX, half = size < 113U << 23 ? 0 : (size - (112U << 23)) >> 13;
    if (type == CUBLAS_FP32)
        ((float *)elements)[index] = value;
    else
        ((uint16_t *)elements)[index] =
            (uint16_t)(type == CUBLAS_BF16 ? bits >> 16 : bits >> 31 << 15 | (half > 0x7c00 ? 0x7c00 : half));
}

struct gemm {
    cublas_handle handle;
    struct form form;
    const char *operands[2];
    size_t operand_bytes[2];
    char *c;
    unsigned c_type;
    int ldc;
    float alpha, beta;
};

/* Each of its `count` vectors of `k` elements, side by side. */
static float *unpack(const struct form *form, const char *elements, int count, int stride, bool by_columns)
{
    float *vectors = malloc((size_t)count * (size_t)form->k * sizeof *vectors);
    for (int vector = 0; vector < count; vector++) {
        for (int i = 0; i < form->k; i++) {
            float value = load(form->type, elements, (size_t)(by_columns ? vector * stride + i : i * stride + vector));
            if (form->sum == CUBLAS_FP32_AS_TF32)
                *(uint32_t *)&value &= ~0x1fffU;
            vectors[vector * form->k + i] = value;
        }
    }
    return vectors;
}

static const float *multiply(const struct gemm *gemm)
{
    cublas_handle kept = gemm->handle;
    const struct form *form = &gemm->form;
    if (kept->product && !memcmp(&kept->form, form, sizeof *form) &&
        !memcmp(kept->operands[0], gemm->operands[0], gemm->operand_bytes[0]) &&
        !memcmp(kept->operands[1], gemm->operands[1], gemm->operand_bytes[1]))
        return kept->product;
    kept->form = *form;
    for (int i = 0; i < 2; i++)
        kept->operands[i] =
            memcpy(realloc(kept->operands[i], gemm->operand_bytes[i]), gemm->operands[i], gemm->operand_bytes[i]);
    kept->product = realloc(kept->product, (size_t)form->m * (size_t)form->n * sizeof(float));
    float *rows = unpack(form, gemm->operands[0], form->m, form->lda, form->a_order == CUBLAS_TRANSPOSED);
    float *columns = unpack(form, gemm->operands[1], form->n, form->ldb, form->b_order == CUBLAS_PLAIN);
    for (int column = 0; column < form->n; column++) {
        for (int row = 0; row < form->m; row++) {
            float sum = 0;
            for (int i = 0; i < form->k; i++)
                sum += rows[row * form->k + i] * columns[column * form->k + i];
            kept->product[column * form->m + row] = sum;
        }
    }
    free(rows);
    free(columns);
    return kept->product;
}

static double pace_of(int gpu, const struct standin_load *state)
{
    bool warm = state->sustained_s > WARM_S;
    return standin_fault("dull", gpu) || (warm && (standin_fault("throttle", gpu) || standin_fault("fade", gpu))) ? 0.7
                                                                                                                  : 1;
}

static void run_gemm(void *data)
{
    const struct gemm *gemm = data;
    const struct form *form = &gemm->form;
    const float *product = multiply(gemm);
    int gpu = gemm->handle->context->gpu;
    struct standin_load *state = standin_load(gpu);
    for (int column = 0; column < form->n; column++) {
        const float *from = product + column * form->m;
        size_t first = (size_t)column * (size_t)gemm->ldc;
        float *wide = (float *)gemm->c + first;
        if (gemm->c_type == CUBLAS_FP32 && gemm->beta)
            for (int row = 0; row < form->m; row++)
                wide[row] = gemm->alpha * from[row] + gemm->beta * wide[row];
        else
            for (int row = 0; row < form->m; row++)
                store(gemm->c_type, gemm->c, first + (size_t)row,
                      gemm->alpha * from[row] +
                          (gemm->beta ? gemm->beta * load(gemm->c_type, gemm->c, first + (size_t)row) : 0));
    }
    double seconds =
        2.0 * form->m * form->n * form->k / (FLOPS * pace_of(gpu, state)) * (form->type == CUBLAS_FP32 ? 2 : 1);
    standin_spend(seconds);
    state->sustained_s += gemm->beta ? seconds : 0;
    bool warm = state->sustained_s > WARM_S;
    if (warm && standin_fault("stall", gpu)) {
        standin_trace("stall gpu=%d", gpu);
        standin_never_return();
    }
    if (warm && standin_fault("abort", gpu))
        abort();
    if (form->type == CUBLAS_FP16 && gemm->c_type == CUBLAS_FP32 && standin_fault("miscount", gpu))
        ((float *)gemm->c)[5] += 1;
    /* Once, in the middle of a batch, and in a bit of the fraction. */
    if (warm && gemm->alpha > 0 && gemm->beta && !gemm->handle->flipped && standin_fault("flip", gpu)) {
        ((uint32_t *)gemm->c)[7] ^= 1 << 12;
        gemm->handle->flipped = true;
    }
}

unsigned cublasGemmEx(cublas_handle handle, unsigned a_order, unsigned b_order, int m, int n, int k, const void *alpha,
                      const void *a, unsigned a_type, int lda, const void *b, unsigned b_type, int ldb,
                      const void *beta, void *c, unsigned c_type, int ldc, unsigned sum, int algorithm)
{
    bool a_plain = a_order == CUBLAS_PLAIN, b_plain = b_order == CUBLAS_PLAIN;
    if (a_type != b_type || (c_type != a_type && c_type != CUBLAS_FP32) ||
        (sum != CUBLAS_SUM_IN_FP32 && !(sum == CUBLAS_FP32_AS_TF32 && a_type == CUBLAS_FP32)))
        return CUBLAS_UNSUPPORTED;
    if ((a_type == CUBLAS_BF16 && standin_setting("STANDIN_CAPABILITY", 90) < 80) ||
        standin_fault("misfit", handle->context->gpu))
        return CUBLAS_OTHER_GPU;
    if (lda < (a_plain ? m : k) || ldb < (b_plain ? k : n) || ldc < m)
        return CUBLAS_INVALID;
    size_t a_bytes = (size_t)lda * (size_t)(a_plain ? k : m) * size_of(a_type),
           b_bytes = (size_t)ldb * (size_t)(b_plain ? n : k) * size_of(b_type);
    struct gemm gemm = {handle,
                        {m, n, k, lda, ldb, a_order, b_order, a_type, sum},
                        {on_device(handle, a, a_bytes), on_device(handle, b, b_bytes)},
                        {a_bytes, b_bytes},
                        on_device(handle, c, (size_t)ldc * (size_t)n * size_of(c_type)),
                        c_type,
                        ldc,
                        *(const float *)alpha,
                        *(const float *)beta};
    if (!gemm.operands[0] || !gemm.operands[1] || !gemm.c)
        return CUBLAS_RUN_FAILED;
    standin_enqueue(standin_stream(handle->context, handle->stream), run_gemm, &gemm, sizeof gemm);
    return CUBLAS_OK;
}

struct axpy {
    int gpu, count;
    float alpha;
    const float *x;
    float *y;
};

static void run_axpy(void *data)
{
    const struct axpy *axpy = data;
    for (int i = 0; i < axpy->count; i++)
        axpy->y[i] += axpy->alpha * axpy->x[i];
    standin_spend(3.0 * axpy->count * sizeof(float) / standin_memory_rate(axpy->gpu));
}

unsigned cublasSaxpy_v2(cublas_handle handle, int count, const float *alpha, const float *x, int x_step, float *y,
                        int y_step)
{
    size_t bytes = (size_t)count * sizeof(float);
    struct axpy axpy = {handle->context->gpu, count, *alpha, (float *)on_device(handle, x, bytes),
                        (float *)on_device(handle, y, bytes)};
    if (standin_fault("misfit", axpy.gpu))
        return CUBLAS_OTHER_GPU;
    if (!axpy.x || !axpy.y || x_step != 1 || y_step != 1)
        return CUBLAS_RUN_FAILED;
    standin_enqueue(standin_stream(handle->context, handle->stream), run_axpy, &axpy, sizeof axpy);
    return CUBLAS_OK;
}
