#include "sweep/worker/sample.h"

#include "base/stats.h"

#define SAMPLE(...) FIELD(struct sample, __VA_ARGS__)
const struct shape sample_shape = {
    .size = sizeof(struct sample),
    .quiet = true,
    .fields = SHAPE_FIELDS(SAMPLE(time_us, REAL), SAMPLE(thread_time_us, REAL), SAMPLE(cpu_time_us, REAL),
                           SAMPLE(wrong, INT), SAMPLE(iterations_us, REAL, .list = true)),
};

static double mean(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

static struct spread spread_of(double *times_us, size_t count)
{
    double average = mean(times_us, count), squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (times_us[i] - average) * (times_us[i] - average);
    return (struct spread){
        .min_us = percentile(times_us, count, 0),
        .mean_us = average,
        .p50_us = percentile(times_us, count, 50),
        .p95_us = percentile(times_us, count, 95),
        .p99_us = percentile(times_us, count, 99),
        .max_us = percentile(times_us, count, 100),
        .cv_percent = average > 0 ? 100 * sqrt(squares / (double)count) / average : 0,
    };
}

static void add_sample(const struct sample *sample, int64_t rank, struct timing *timing, real_list *slowest_us)
{
    *PUSH(&timing->rank_time_us) = sample->time_us;
    if (rank == 0)
        timing->cpu_time_us = sample->cpu_time_us;
    if (sample->wrong != UNKNOWN)
        timing->wrong = MAX(timing->wrong, 0) + sample->wrong;
    if (sample->wrong > 0)
        *PUSH(&timing->wrong_ranks) = rank;
    for (size_t i = 0; i < sample->iterations_us.count; i++) {
        double *slowest = i < slowest_us->count ? &slowest_us->at[i] : PUSH(slowest_us);
        *slowest = fmax(*slowest, sample->iterations_us.at[i]);
    }
}

bool samples_merge(const json_t *samples, const struct sweep_options *options, enum collective collective,
                   int64_t ranks, int64_t bytes, struct timing *timing, struct error *err)
{
    size_t count = json_array_size(samples);
    AUTO_FREE double *times_us = xcalloc(count, sizeof *times_us);
    AUTO(list_free) real_list slowest_us = {0};
    for (size_t rank = 0; rank < count; rank++) {
        struct sample sample;
        shape_init(&sample_shape, &sample);
        bool read = shape_read(&sample_shape, &sample, json_array_get(samples, rank), err);
        times_us[rank] = sample.thread_time_us;
        add_sample(&sample, (int64_t)rank, timing, &slowest_us);
        shape_clear(&sample_shape, &sample);
        if (!read)
            return FAIL_IN(err, "the times of rank %zu", rank);
    }
    timing->time_us = options->average == AVERAGE_RANK0 ? times_us[0]
                      : options->average == AVERAGE_MEAN
                          ? mean(times_us, count)
                          : percentile(times_us, count, options->average == AVERAGE_LEAST ? 0 : 100);
    timing->algbw_gbs = collective_algbw_gbs(collective, bytes, ranks, timing->time_us);
    timing->busbw_gbs = collective_busbw_gbs(collective, bytes, ranks, timing->time_us);
    size_t skipped = (size_t)options->per_iter_skip;
    if (slowest_us.count > skipped)
        timing->iterations = spread_of(slowest_us.at + skipped, slowest_us.count - skipped);
    return true;
}
