/* The soak's compute where there is no GPU: every CPU multiplies matrices, and every product is checked. */
#include <pthread.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/machine.h"
#include "checks/gpu/gemm_verify.h"
#include "checks/gpu/gpu_session.h"

enum { SIDE = 128, ELEMENTS = SIDE * SIDE };

struct core {
    pthread_t thread;
    double started_s, seconds;
    int64_t products, wrong_products;
    double first_wrong_s, tflops;
    float a[ELEMENTS], b[ELEMENTS], product[ELEMENTS], right[ELEMENTS];
};

static void multiply(struct core *core)
{
    for (size_t column = 0; column < SIDE; column++) {
        for (size_t row = 0; row < SIDE; row++) {
            float sum = 0;
#pragma omp simd reduction(+ : sum)
            for (size_t i = 0; i < SIDE; i++)
                sum += core->a[row * SIDE + i] * core->b[column * SIDE + i];
            core->product[column * SIDE + row] = sum;
        }
    }
}

/* The thread's own, so that sharing a CPU is not taken for a slow one. */
static double cpu_time_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *load_core(void *data)
{
    struct core *core = data;
    bool knows_right = false;
    product_fill_whole(TYPE_FLOAT, OPERAND_A, SIDE, core->a);
    product_fill_whole(TYPE_FLOAT, OPERAND_B, SIDE, core->b);
    double first_cpu_s = cpu_time_s();
    do {
        multiply(core);
        bool right = knows_right ? !memcmp((const char *)core->product, (const char *)core->right, sizeof core->right)
                                 : product_is_right(core->product, SIDE);
        if (right && !knows_right)
            memcpy(core->right, core->product, sizeof core->right);
        knows_right |= right;
        if (!right && !core->wrong_products++)
            core->first_wrong_s = clock_now_s() - core->started_s;
        core->products++;
    } while (clock_now_s() - core->started_s < core->seconds);
    core->tflops = 2.0 * SIDE * ELEMENTS * (double)core->products / (cpu_time_s() - first_cpu_s) / 1e12;
    return NULL;
}

void burn_cpus(double seconds, struct gpu_test *test)
{
    size_t count = (size_t)MAX(machine_cpus(), 1), started = 1;
    AUTO_FREE struct core *cores = xcalloc(count, sizeof *cores);
    double started_s = clock_now_s(), tflops = 0;
    for (size_t i = 0; i < count; i++) {
        cores[i].started_s = started_s;
        cores[i].seconds = seconds;
        cores[i].first_wrong_s = NAN;
    }
    while (started < count && pthread_create(&cores[started].thread, NULL, load_core, &cores[started]) == 0)
        started++;
    load_core(cores);
    struct load_test *load = &test->load;
    load->batches = load->wrong_batches = 0;
    for (size_t i = 0; i < started; i++) {
        if (i)
            pthread_join(cores[i].thread, NULL);
        load->batches += cores[i].products;
        load->wrong_batches += cores[i].wrong_products;
        load->first_wrong_s = fmin(load->first_wrong_s, cores[i].first_wrong_s);
        tflops += cores[i].tflops;
    }
    load->duration_s = clock_now_s() - started_s;
    test->matrix_size = SIDE;
    test->measured.of[FIGURE_SUSTAINED] = tflops;
    test->complete = true;
}
