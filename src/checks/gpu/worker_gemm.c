/* Multiplying matrices with cuBLAS: whether the products are right, how fast they come, and whether both last. */
#include "base/stats.h"
#include "checks/gpu/gemm_verify.h"
#include "checks/gpu/gpu_session.h"

enum { LARGEST_SIDE = 8192, SMALLEST_SIDE = 64, AMPERE = 80 };

/* A GPU meets its power limit within the batches that are left out. */
static const double BATCH_S = 0.5;
enum { WARM_UP_BATCHES = 2, TIMED_BATCHES = 3, LEAST_BATCHES = 4, MOST_PRODUCTS = 4001 };

static const struct gemm_types {
    enum datatype type;
    unsigned element, sum;
} precisions[PRECISION_COUNT] = {
    [FIGURE_BF16] = {TYPE_BFLOAT16, CUBLAS_BF16, CUBLAS_SUM_IN_FP32},
    [FIGURE_FP16] = {TYPE_HALF, CUBLAS_FP16, CUBLAS_SUM_IN_FP32},
    [FIGURE_TF32] = {TYPE_FLOAT, CUBLAS_FP32, CUBLAS_FP32_AS_TF32},
};

struct matrices {
    struct gpu_session *rig;
    cuda_address operands[2], product;
    enum figure precision;
    bool accumulates; /* a batch adds and subtracts its products in FP32, so that an error in any one stays */
    int64_t products; /* in a batch */
};

int64_t burn_matrix_size(size_t free_bytes)
{
    size_t side = LARGEST_SIDE;
    while (side > SMALLEST_SIDE && 16 * side * side * sizeof(float) > free_bytes)
        side /= 2;
    return (int64_t)side;
}

static bool fill_operands(const struct matrices *it, void (*fill)(enum datatype, enum operand, int64_t, void *),
                          struct error *err)
{
    struct gpu_session *rig = it->rig;
    enum datatype type = precisions[it->precision].type;
    int64_t side = rig->test.matrix_size;
    for (enum operand operand = OPERAND_A; operand <= OPERAND_B; operand++) {
        fill(type, operand, side, rig->pinned);
        if (!rig_write(rig, it->operands[operand], rig->pinned, (size_t)(side * side * datatype_traits[type].bytes),
                       err) ||
            !rig_wait(rig, err))
            return false;
    }
    return true;
}

/* A is transposed, as in a linear layer, which is the layout that cuBLAS is fastest in. */
static bool start_batch(const struct matrices *it, struct error *err)
{
    struct gpu_session *rig = it->rig;
    const struct gemm_types *precision = &precisions[it->precision];
    int side = (int)rig->test.matrix_size;
    bool ok = rig_mark(rig, 0, err);
    for (int64_t i = 0; ok && i < it->products; i++) {
        float alpha = it->accumulates && i % 2 ? -1 : 1, beta = it->accumulates && i ? 1 : 0;
        ok = CUBLAS(rig->cublas, err, cublasGemmEx, rig->blas, CUBLAS_TRANSPOSED, CUBLAS_PLAIN, side, side, side,
                    &alpha, (void *)it->operands[OPERAND_A], precision->element, side, (void *)it->operands[OPERAND_B],
                    precision->element, side, &beta, (void *)it->product,
                    it->accumulates ? CUBLAS_FP32 : precision->element, side, precision->sum, CUBLAS_BEST_ALGORITHM);
    }
    return ok && rig_mark(rig, 1, err);
}

static double tflops_of(const struct matrices *it, double batch_s)
{
    return 2 * pow((double)it->rig->test.matrix_size, 3) * (double)it->products / batch_s / 1e12;
}

static void announce(const struct matrices *it, const char *doing, bool first_use)
{
    AUTO_FREE char *what = xformat("%s in %s", doing, figure_traits[it->precision].title);
    (first_use ? rig_announce_setup : rig_announce)(it->rig, what);
}

static bool check_exactly(struct matrices *it, struct error *err)
{
    struct gpu_session *rig = it->rig;
    it->accumulates = true;
    it->products = 1;
    announce(it, "multiplying whole numbers", true);
    if (!fill_operands(it, product_fill_whole, err) ||
        !CUDA(rig->cuda, err, cuMemsetD8Async, it->product, 0xff, rig->pinned_bytes, rig->stream) ||
        !start_batch(it, err) || !rig_read(rig, rig->pinned, it->product, rig->pinned_bytes, err) ||
        !rig_wait(rig, err))
        return false;
    if (!product_is_right((const float *)rig->pinned, rig->test.matrix_size))
        strings_add(&rig->test.wrong_precisions, figure_traits[it->precision].title);
    return true;
}

/* Finds how many products fill a batch: an odd number, so that they do not cancel. */
static bool warm_up(struct matrices *it, bool accumulates, struct error *err)
{
    double seconds;
    it->accumulates = accumulates;
    it->products = 3;
    announce(it, "warming up", true);
    if (!fill_operands(it, product_fill_random, err) || !start_batch(it, err) || !rig_wait(it->rig, err))
        return false;
    for (int batch = 0; batch <= WARM_UP_BATCHES; batch++) {
        announce(it, "warming up", false);
        if (!start_batch(it, err) || !rig_elapsed(it->rig, &seconds, err))
            return false;
        it->products = (int64_t)fmin(fmax(BATCH_S / seconds * (double)it->products, 3), MOST_PRODUCTS) | 1;
    }
    return true;
}

static bool measure_rate(struct matrices *it, struct error *err)
{
    double seconds[TIMED_BATCHES];
    if (!warm_up(it, false, err))
        return false;
    for (int batch = 0; batch < TIMED_BATCHES; batch++) {
        announce(it, "multiplying", false);
        if (!start_batch(it, err) || !rig_elapsed(it->rig, &seconds[batch], err))
            return false;
    }
    it->rig->test.measured.of[it->precision] = tflops_of(it, median(seconds, TIMED_BATCHES));
    return true;
}

/* Of the batch whose product is in host memory. On one stream, cuBLAS gives the same bits each time. */
static void compare_batch(struct gpu_session *rig, uint64_t *first_digest)
{
    struct load_test *load = &rig->test.load;
    uint64_t digest = product_digest(rig->pinned, rig->pinned_bytes);
    if (load->batches == 1)
        *first_digest = digest;
    if (digest == *first_digest || load->wrong_batches++)
        return;
    load->first_wrong_s = load->duration_s;
    rig_report(rig);
}

/* By medians, so that one late batch is no fading. */
static void sum_up_load(struct gpu_session *rig, real_list *tflops)
{
    size_t count = tflops->count, quarter = count / 4;
    rig->test.load.early_tflops = median(tflops->at, quarter);
    rig->test.load.late_tflops = median(tflops->at + count - quarter, quarter);
    rig->test.measured.of[FIGURE_SUSTAINED] = median(tflops->at, count);
}

/* The host compares one batch and asks NVML while the GPU works on the next. */
static bool sustain(struct matrices *it, struct error *err)
{
    struct gpu_session *rig = it->rig;
    struct load_test *load = &rig->test.load;
    AUTO(list_free) real_list tflops = {0};
    uint64_t first_digest = 0;
    double seconds;
    if (!warm_up(it, true, err))
        return false;
    load->duration_s = 0;
    load->batches = load->wrong_batches = 0;
    while (load->duration_s < rig->task->load_s || load->batches < LEAST_BATCHES) {
        announce(it, "under sustained load", false);
        if (!start_batch(it, err))
            return false;
        if (load->batches)
            compare_batch(rig, &first_digest);
        watch_sample(&rig->watch);
        if (!rig_read(rig, rig->pinned, it->product, rig->pinned_bytes, err) || !rig_elapsed(rig, &seconds, err))
            return false;
        *PUSH(&tflops) = tflops_of(it, seconds);
        load->duration_s += seconds;
        load->batches++;
    }
    compare_batch(rig, &first_digest);
    sum_up_load(rig, &tflops);
    return true;
}

static bool run_all(struct matrices *it, struct error *err)
{
    struct gpu_session *rig = it->rig;
    /* BF16 and TF32 came with Ampere. */
    enum figure usual = rig->capability >= AMPERE ? FIGURE_BF16 : FIGURE_FP16;
    for (it->precision = 0; (int)it->precision < PRECISION_COUNT; it->precision++) {
        bool wanted = it->precision == usual || (rig->capability >= AMPERE && !rig->task->only_load);
        if (wanted && !(check_exactly(it, err) && (rig->task->only_load || measure_rate(it, err))))
            return false;
    }
    rig_report(rig);
    it->precision = usual;
    return sustain(it, err);
}

bool burn_matrices(struct gpu_session *rig, struct error *err)
{
    struct matrices it = {.rig = rig};
    cuda_address *buffers[] = {&it.operands[OPERAND_A], &it.operands[OPERAND_B], &it.product};
    rig_announce(rig, "allocating its matrices");
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (!rig_allocate(rig, buffers[i], rig->pinned_bytes, err))
            return false;
    if (!run_all(&it, err) && !rig_forgo_cublas(rig, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (!CUDA(rig->cuda, err, cuMemFree_v2, *buffers[i]))
            return false;
    return true;
}
