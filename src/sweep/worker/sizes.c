/* Loops over a sweep's types, operations, roots and sizes, and reports each row as a fact. */
#include "sweep/worker/threads.h"

static bool merge_row(struct sweep_thread *thread, const json_t *processes, struct row *row, struct error *err)
{
    struct sweep_worker *worker = thread->worker;
    enum collective collective = (enum collective)worker->task->collective;
    int64_t ranks = worker->ranks->peers;
    struct extent extent =
        collective_extent(collective, thread->asked_bytes, datatype_traits[thread->type].bytes, ranks, 0);
    row->bytes = extent.bytes;
    row->count = extent.count;
    row->type = (int)thread->type;
    row->op = collective_names_op(collective) ? (int)thread->op : UNKNOWN;
    row->root = collective_traits[collective].rooted ? thread->root : UNKNOWN;
    for (size_t in_place = 0; in_place < 2; in_place++) {
        AUTO_JSON *samples = json_array();
        for (size_t process = 0; process < json_array_size(processes); process++)
            json_array_extend(samples, json_array_get(json_array_get(processes, process), in_place));
        struct timing *timing = in_place ? &row->in_place : &row->out_of_place;
        if (!samples_merge(samples, worker->options, collective, ranks, row->bytes, timing, err))
            return false;
        worker->busbw_sum_gbs += timing->busbw_gbs;
        worker->timings++;
        worker->failed_checks += timing->wrong > 0;
    }
    return true;
}

static json_t *longest(const json_t *times, void *unused)
{
    double time_s = 1e-9;
    for (size_t process = 0; process < json_array_size(times); process++)
        time_s = fmax(time_s, json_number_value(json_array_get(times, process)));
    return json_real(time_s);
}

/* Sets the iterations of the next size of a paced sweep, or ends the sweep. All processes decide the same, because they
 * use the slowest one's time. The sweep ends only once the time grows with the size, so that one short delay does not
 * end it. */
static bool adjust_iterations(struct sweep_thread *thread, struct error *err)
{
    struct sweep_worker *worker = thread->worker;
    const struct sweep_options *options = worker->options;
    double mine_s = fmin(worker->samples[0][0].thread_time_us, worker->samples[0][1].thread_time_us) / 1e6;
    AUTO_JSON *agreed = bootstrap_agree(worker->bootstrap, json_real(mine_s), longest, NULL, err);
    if (!agreed)
        return false;
    double time_s = json_number_value(agreed), factor = (double)options->step_factor;
    bool growing = worker->previous_s > 0 && time_s >= (1 + factor) / 2 * worker->previous_s;
    if ((time_s >= options->pace_s / 4 && growing) || time_s >= 4 * options->pace_s)
        worker->pace_limit_bytes = thread->asked_bytes;
    worker->previous_s = time_s;
    worker->iters = (int64_t)fmin((double)options->iters, fmax(options->pace_s / (time_s * factor), 2));
    return true;
}

static bool report_row(struct sweep_thread *thread, struct error *err)
{
    struct sweep_worker *worker = thread->worker;
    if (worker->options->pace_s > 0 && !adjust_iterations(thread, err))
        return false;
    json_t *mine = json_pack("[[][]]");
    for (size_t rank = 0; rank < worker->rank_count; rank++) {
        for (size_t in_place = 0; in_place < 2; in_place++) {
            struct sample *sample = &worker->samples[rank][in_place];
            json_array_append_new(json_array_get(mine, in_place), shape_write(&sample_shape, sample));
            shape_clear(&sample_shape, sample);
        }
    }
    AUTO_JSON *processes = worker->bootstrap->exchange(worker->bootstrap, mine, TO_FIRST, err);
    if (!processes || worker->bootstrap->process != 0)
        return processes != NULL;
    struct row row;
    shape_init(&row_shape, &row);
    bool merged = merge_row(thread, processes, &row, err);
    if (merged)
        worker->events->on_fact(worker->events->owner,
                                fact_of_sweep(FACT_ROW, worker->task->id, shape_write(&row_shape, &row)));
    shape_clear(&row_shape, &row);
    return merged;
}

static bool sweep_sizes(struct sweep_thread *thread, struct error *err)
{
    const struct sweep_options *options = thread->worker->options;
    int64_t last = thread->worker->max_bytes, first = MIN(options->min_bytes, last);
    int64_t last_warmed = options->pace_s > 0 ? first : last; /* a paced sweep may never get to the last */
    for (thread->asked_bytes = first; thread->asked_bytes <= last_warmed;
         thread->asked_bytes = MAX(thread->asked_bytes * 2, 1))
        if (!thread_warm_up(thread, err))
            return false;
    for (int64_t cycle = 0; cycle < options->cycles || !options->cycles; cycle++)
        for (thread->asked_bytes = first; thread->asked_bytes <= last && !thread->worker->pace_limit_bytes;
             thread->asked_bytes = sweep_next_bytes(options, thread->asked_bytes))
            if (!thread_measure(thread, false, err) || !thread_measure(thread, true, err) ||
                !thread_barrier(thread, report_row, err))
                return false;
    return true;
}

static bool sweep_roots(struct sweep_thread *thread, struct error *err)
{
    const struct sweep_worker *worker = thread->worker;
    for (size_t i = 0; worker->options->check_iters && i < thread->count; i++) {
        struct call call = thread_make_call(thread, i, false, 0);
        verifier_free(&thread->verifiers[i]);
        verifier_init(&thread->verifiers[i], worker->backend, &call);
    }
    bool all = worker->options->all_roots && collective_traits[worker->task->collective].rooted;
    for (int64_t root = 0; root < (all ? thread->ranks->peers : 1); root++) {
        thread->root = all ? root : worker->options->root;
        if (!sweep_sizes(thread, err))
            return false;
    }
    return true;
}

bool thread_run_sweep(struct sweep_thread *thread, struct error *err)
{
    const struct sweep_task *task = thread->worker->task;
    bool all = task->options.op == OP_ALL;
    int ops = all && collective_names_op((enum collective)task->collective) ? OP_ALL : 1;
    EACH (type, &task->types) {
        for (int op = 0; op < ops; op++) {
            thread->type = (enum datatype) * type;
            thread->op = (enum redop)(all ? op : task->options.op);
            thread->asked_bytes = 0;
            if (!sweep_roots(thread, err))
                return false;
        }
    }
    return true;
}
