/* Multiplies matrices on a GPU (GEMM). It tests that the results are correct, measures the speed, and then tests both
 * under sustained load. */
#include "base/stats.h"
#include "checks/gpu/gemm_verify.h"
#include "checks/gpu/gpu_session.h"

enum { LARGEST_SIDE = 8192, SMALLEST_SIDE = 64 };

/* A GPU reaches its power limit during the warm-up batches, which do not count. */
static const double BATCH_S = 0.5;
enum { WARM_UP_BATCHES = 2, TIMED_BATCHES = 3, LEAST_BATCHES = 4, MOST_GEMMS_IN_BATCH = 4001 };

static const enum datatype element_types[PRECISION_COUNT] = {
    [GPU_RATE_BF16] = TYPE_BFLOAT16, [GPU_RATE_FP16] = TYPE_HALF, [GPU_RATE_TF32] = TYPE_FLOAT};

struct matrices {
    struct gpu_session *session;
    gpu_address operands[2], result;
    enum gpu_rate precision;
    bool accumulates;   /* a batch adds and subtracts its results in FP32, so an error in any of them remains */
    int64_t gemm_count; /* in a batch */
};

int64_t choose_matrix_size(size_t free_bytes)
{
    size_t side = LARGEST_SIDE;
    while (side > SMALLEST_SIDE && 16 * side * side * sizeof(float) > free_bytes)
        side /= 2;
    return (int64_t)side;
}

static bool fill_operands(const struct matrices *matrices, void (*fill)(enum datatype, enum operand, int64_t, void *),
                          struct error *err)
{
    struct gpu_session *session = matrices->session;
    enum datatype type = element_types[matrices->precision];
    int64_t side = session->test.matrix_size;
    for (enum operand operand = OPERAND_A; operand <= OPERAND_B; operand++) {
        fill(type, operand, side, session->pinned);
        if (!session_write(session, matrices->operands[operand], session->pinned,
                           (size_t)(side * side * datatype_traits[type].bytes), err) ||
            !session_wait(session, err))
            return false;
    }
    return true;
}

/* A is transposed, as in a linear layer. cuBLAS is fastest in that layout. */
static bool start_batch(const struct matrices *matrices, struct error *err)
{
    struct gpu_session *session = matrices->session;
    struct gpu_gemm gemm = {.side = (int)session->test.matrix_size,
                            .type = element_types[matrices->precision],
                            .fp32_result = matrices->accumulates,
                            .a = matrices->operands[OPERAND_A],
                            .b = matrices->operands[OPERAND_B],
                            .c = matrices->result};
    bool ok = session_record_event(session, EVENT_START, err);
    for (int64_t i = 0; ok && i < matrices->gemm_count; i++) {
        gemm.alpha = matrices->accumulates && i % 2 ? -1 : 1;
        gemm.beta = matrices->accumulates && i ? 1 : 0;
        ok = session->blas_ops->gemm(session->blas, &gemm, err);
    }
    return ok && session_record_event(session, EVENT_END, err);
}

static double tflops_of(const struct matrices *matrices, double batch_s)
{
    return 2 * pow((double)matrices->session->test.matrix_size, 3) * (double)matrices->gemm_count / batch_s / 1e12;
}

static void announce(const struct matrices *matrices, const char *activity, bool first_use)
{
    AUTO_FREE char *what = xformat("%s in %s", activity, gpu_rate_traits[matrices->precision].title);
    (first_use ? session_announce_setup : session_announce)(matrices->session, what);
}

static bool verify_integer_gemm(struct matrices *matrices, struct error *err)
{
    struct gpu_session *session = matrices->session;
    matrices->accumulates = true;
    matrices->gemm_count = 1;
    announce(matrices, "multiplying integer matrices", true);
    if (!fill_operands(matrices, gemm_fill_integers, err) ||
        !session->runtime->fill(matrices->result, 0xff, session->pinned_bytes, session->stream, err) ||
        !start_batch(matrices, err) ||
        !session_read(session, session->pinned, matrices->result, session->pinned_bytes, err) ||
        !session_wait(session, err))
        return false;
    if (!gemm_result_is_correct((const float *)session->pinned, session->test.matrix_size))
        strings_add(&session->test.wrong_precisions, gpu_rate_traits[matrices->precision].title);
    return true;
}

/* Also finds how many multiplications fill a batch. The number is odd, so that their results do not cancel. */
static bool warm_up(struct matrices *matrices, bool accumulates, struct error *err)
{
    double seconds;
    matrices->accumulates = accumulates;
    matrices->gemm_count = 3;
    announce(matrices, "warming up", true);
    if (!fill_operands(matrices, gemm_fill_random, err) || !start_batch(matrices, err) ||
        !session_wait(matrices->session, err))
        return false;
    for (int batch = 0; batch <= WARM_UP_BATCHES; batch++) {
        announce(matrices, "warming up", false);
        if (!start_batch(matrices, err) || !session_elapsed(matrices->session, &seconds, err))
            return false;
        matrices->gemm_count =
            (int64_t)fmin(fmax(BATCH_S / seconds * (double)matrices->gemm_count, 3), MOST_GEMMS_IN_BATCH) | 1;
    }
    return true;
}

static bool measure_rate(struct matrices *matrices, struct error *err)
{
    double seconds[TIMED_BATCHES];
    if (!warm_up(matrices, false, err))
        return false;
    for (int batch = 0; batch < TIMED_BATCHES; batch++) {
        announce(matrices, "multiplying matrices", false);
        if (!start_batch(matrices, err) || !session_elapsed(matrices->session, &seconds[batch], err))
            return false;
    }
    matrices->session->test.measured.of[matrices->precision] = tflops_of(matrices, median(seconds, TIMED_BATCHES));
    return true;
}

/* Compares the batch whose result is in host memory with the first. On one stream, cuBLAS gives the same bits each
 * time. */
static void compare_batch(struct gpu_session *session, uint64_t *first_digest)
{
    struct load_test *load = &session->test.load;
    uint64_t digest = gemm_digest(session->pinned, session->pinned_bytes);
    if (load->batches == 1)
        *first_digest = digest;
    if (digest == *first_digest || load->wrong_batches++)
        return;
    load->first_wrong_s = load->duration_s;
    session_report(session);
}

/* It takes medians, so that one delayed batch does not look like a GPU that slows down. */
static void summarize_load(struct gpu_session *session, real_list *tflops)
{
    size_t count = tflops->count, quarter = count / 4;
    session->test.load.early_tflops = median(tflops->at, quarter);
    session->test.load.late_tflops = median(tflops->at + count - quarter, quarter);
    session->test.measured.of[GPU_RATE_SUSTAINED] = median(tflops->at, count);
}

/* The host compares one batch and samples the sensors while the GPU works on the next batch. */
static bool run_sustained_load(struct matrices *matrices, struct error *err)
{
    struct gpu_session *session = matrices->session;
    struct load_test *load = &session->test.load;
    AUTO(list_free) real_list tflops = {0};
    uint64_t first_digest = 0;
    double seconds;
    if (!warm_up(matrices, true, err))
        return false;
    load->duration_s = 0;
    load->batches = load->wrong_batches = 0;
    while (load->duration_s < session->task->load_s || load->batches < LEAST_BATCHES) {
        announce(matrices, "under sustained load", false);
        if (!start_batch(matrices, err))
            return false;
        if (load->batches)
            compare_batch(session, &first_digest);
        sampler_read_sensors(&session->sampler);
        if (!session_read(session, session->pinned, matrices->result, session->pinned_bytes, err) ||
            !session_elapsed(session, &seconds, err))
            return false;
        *PUSH(&tflops) = tflops_of(matrices, seconds);
        load->duration_s += seconds;
        load->batches++;
    }
    compare_batch(session, &first_digest);
    summarize_load(session, &tflops);
    return true;
}

static bool is_supported(const struct gpu_session *session, enum gpu_rate precision)
{
    return session->blas_ops->supports_type(session->capability, element_types[precision]);
}

static bool run_all(struct matrices *matrices, struct error *err)
{
    struct gpu_session *session = matrices->session;
    enum gpu_rate usual = is_supported(session, GPU_RATE_BF16) ? GPU_RATE_BF16 : GPU_RATE_FP16;
    for (matrices->precision = 0; (int)matrices->precision < PRECISION_COUNT; matrices->precision++) {
        bool wanted =
            matrices->precision == usual || (is_supported(session, matrices->precision) && !session->task->only_load);
        if (wanted &&
            !(verify_integer_gemm(matrices, err) && (session->task->only_load || measure_rate(matrices, err))))
            return false;
    }
    session_report(session);
    matrices->precision = usual;
    return run_sustained_load(matrices, err);
}

bool test_gemm(struct gpu_session *session, struct error *err)
{
    struct matrices matrices = {.session = session};
    gpu_address *buffers[] = {&matrices.operands[OPERAND_A], &matrices.operands[OPERAND_B], &matrices.result};
    session_announce(session, "allocating its matrices");
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (!session_allocate(session, buffers[i], session->pinned_bytes, err))
            return false;
    if (!run_all(&matrices, err) && !session_continue_without_blas(session, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (!session->runtime->free(*buffers[i], err))
            return false;
    return true;
}
