/* Times and checks one size, out of place or in place, by the method of nccl-tests. */
#include "sweep/worker/threads.h"

#include "base/clock.h"

struct call thread_make_call(const struct sweep_thread *thread, size_t index, bool in_place, int64_t iteration)
{
    const struct sweep_worker *worker = thread->worker;
    struct rank *rank = &thread->ranks[index];
    enum collective collective = (enum collective)worker->task->collective;
    int64_t type_bytes = datatype_traits[thread->type].bytes;
    struct extent extent = collective_extent(collective, thread->asked_bytes, type_bytes, rank->peers, rank->index);
    /* Each iteration takes the next slice of the buffers, so that caches don't help. */
    int64_t slice = extent.bytes ? iteration % (worker->max_bytes / extent.bytes) : 0;
    int64_t shift = slice * extent.bytes + worker->options->unalign * type_bytes;
    return (struct call){
        .rank = rank,
        .collective = collective,
        .type = thread->type,
        .op = thread->op,
        .scalar = pattern_scalar(&(struct pattern){.type = thread->type, .op = thread->op}, rank->index),
        .root = thread->root,
        .count = extent.count,
        .send = in_place ? thread->receive[index] + shift + extent.send_offset : thread->send[index] + shift,
        .receive = thread->receive[index] + shift + (in_place ? extent.receive_offset : 0),
    };
}

/* Starts `count` operations on every rank, as one group. */
static bool start(struct sweep_thread *thread, bool in_place, int64_t first, int64_t count, struct error *err)
{
    size_t calls = 0;
    for (int64_t operation = first; operation < first + count; operation++)
        for (size_t i = 0; i < thread->count; i++)
            thread->calls[calls++] = thread_make_call(thread, i, in_place, operation);
    return thread->worker->backend->start(thread->calls, calls, err);
}

static bool wait_for_ranks(struct sweep_thread *thread, struct error *err)
{
    thread_reset_deadline(thread);
    return thread->worker->backend->wait(thread->ranks, thread->count, err);
}

static bool each_rank(struct sweep_thread *thread, bool (*step)(struct rank *, struct error *), struct error *err)
{
    for (size_t i = 0; i < thread->count; i++)
        if (!step(&thread->ranks[i], err))
            return false;
    return true;
}

static bool record_event(struct sweep_thread *thread, int64_t index, struct error *err)
{
    for (size_t i = 0; i < thread->count; i++)
        if (!thread->worker->backend->record_event(&thread->ranks[i], (size_t)index, err))
            return false;
    return true;
}

/* A barrier that releases all ranks within microseconds. The bootstrap's barrier is too imprecise for small sizes, so
 * this one is a tiny all_reduce. */
static bool precise_barrier(struct sweep_thread *thread, struct error *err)
{
    const struct sweep_worker *worker = thread->worker;
    if (worker->bootstrap->processes == 1 && worker->backend->queues)
        return thread_barrier(thread, NULL, err);
    for (size_t i = 0; i < thread->count; i++)
        thread->calls[i] = (struct call){.rank = &thread->ranks[i],
                                         .collective = ALL_REDUCE,
                                         .type = TYPE_INT32,
                                         .op = OP_SUM,
                                         .count = 1,
                                         .send = thread->sync[i],
                                         .receive = thread->sync[i]};
    thread_reset_deadline(thread);
    return worker->backend->start(thread->calls, thread->count, err) && wait_for_ranks(thread, err);
}

/* The bootstrap's barrier comes first, because it covers all groups of a split and shows which process is missing. */
static bool barrier(struct sweep_thread *thread, struct error *err)
{
    return global_barrier(thread, err) && precise_barrier(thread, err);
}

/* Sets the timeout of each wait, and tells the agent the timeout for all `waits` together. */
static void set_timeouts(struct sweep_thread *thread, const char *doing, int64_t operations, int64_t waits,
                         bool first_use)
{
    const struct sweep_worker *worker = thread->worker;
    double slowest_gbs = worker->options->slowest_gbs, timeout_s = worker->options->timeout_s;
    double moving_s = slowest_gbs > 0 ? (double)operations * (double)thread->asked_bytes / slowest_gbs / 1e9 : 0;
    moving_s += worker->options->pace_s > 0 ? 8 * worker->options->pace_s : 0;
    thread->allowed_s = timeout_s > 0 ? timeout_s + moving_s : 0;
    thread_reset_deadline(thread);
    if (thread->first)
        return;
    AUTO_FREE char *what = xformat("%s %s of %s", doing, collective_names[worker->task->collective],
                                   bytes_label(thread->asked_bytes).text);
    double within_s = timeout_s > 0 ? timeout_s * (double)(slowest_gbs > 0 ? 1 : waits) + moving_s : 0;
    if (first_use && within_s > 0)
        within_s += sweep_first_use_allowance_s((enum collective)worker->task->collective, worker->ranks->peers);
    worker->bootstrap->announce(worker->bootstrap, what, within_s);
}

bool thread_warm_up(struct sweep_thread *thread, struct error *err)
{
    int64_t iterations = thread->worker->options->warmup_iters;
    set_timeouts(thread, "warming up", iterations, 1, true);
    for (int64_t i = 0; i < iterations; i++)
        if (!start(thread, false, i, 1, err))
            return false;
    return wait_for_ranks(thread, err);
}

/* Runs one iteration of -m operations. With -z 3, it adds the iteration's time, without the barrier, to `worked_s`. */
static bool iterate(struct sweep_thread *thread, bool in_place, int64_t iteration, bool with_events, double *worked_s,
                    struct error *err)
{
    const struct sweep_options *options = thread->worker->options;
    int64_t first = iteration * options->agg_iters;
    if (options->blocking == BLOCKING_NONE)
        return (!with_events || record_event(thread, iteration, err)) &&
               start(thread, in_place, first, options->agg_iters, err);
    if (options->blocking == BLOCKING_EACH_ITERATION) {
        double started_s = clock_now_s();
        if ((with_events && !record_event(thread, 2 * iteration, err)) ||
            !start(thread, in_place, first, options->agg_iters, err) ||
            (with_events && !record_event(thread, 2 * iteration + 1, err)) || !wait_for_ranks(thread, err))
            return false;
        *worked_s += clock_now_s() - started_s;
        return precise_barrier(thread, err);
    }
    if (with_events && !record_event(thread, iteration, err))
        return false;
    for (int64_t operation = first; operation < first + options->agg_iters; operation++)
        if (!start(thread, in_place, operation, 1, err) || !wait_for_ranks(thread, err) ||
            (options->blocking == BLOCKING_WAIT_AND_BARRIER && !precise_barrier(thread, err)))
            return false;
    return true;
}

static bool queue_iterations(struct sweep_thread *thread, bool in_place, bool with_events, double *worked_s,
                             struct error *err)
{
    const struct sweep_options *options = thread->worker->options;
    for (int64_t iteration = 0; iteration < thread->worker->iters; iteration++)
        if (!iterate(thread, in_place, iteration, with_events, worked_s, err))
            return false;
    return !with_events || options->blocking == BLOCKING_EACH_ITERATION ||
           record_event(thread, thread->worker->iters, err);
}

static bool launch_graphs(struct sweep_thread *thread, bool with_events, struct error *err)
{
    int64_t launches = thread->worker->options->graph_launches;
    for (int64_t launch = 0; launch < launches; launch++)
        if ((with_events && !record_event(thread, launch, err)) ||
            !each_rank(thread, thread->worker->backend->launch_graph, err))
            return false;
    return !with_events || record_event(thread, launches, err);
}

static int64_t timed_operations(const struct sweep_worker *worker)
{
    const struct sweep_options *options = worker->options;
    return worker->iters * options->agg_iters * MAX(options->graph_launches, 1);
}

/* Events are recorded around each iteration or, if the iterations form a graph, around each launch of it. */
static int64_t event_spans(const struct sweep_worker *worker)
{
    const struct sweep_options *options = worker->options;
    return options->graph_launches ? options->graph_launches : worker->iters;
}

static struct sample *sample_of(struct sweep_thread *thread, size_t index, bool in_place)
{
    return &thread->worker->samples[thread->first + index][in_place];
}

static bool read_events(struct sweep_thread *thread, bool in_place, struct error *err)
{
    const struct sweep_options *options = thread->worker->options;
    size_t spans = (size_t)event_spans(thread->worker), stride = options->blocking == BLOCKING_EACH_ITERATION ? 2 : 1;
    for (size_t i = 0; i < thread->count; i++) {
        for (size_t span = 0; span < spans; span++) {
            double *time_us = PUSH(&sample_of(thread, i, in_place)->iterations_us);
            if (!thread->worker->backend->time_between_events(&thread->ranks[i], span * stride, span * stride + 1,
                                                              time_us, err))
                return false;
            *time_us *= (double)spans / (double)timed_operations(thread->worker);
        }
    }
    return true;
}

static bool run_pass(struct sweep_thread *thread, bool in_place, bool timed, bool with_events, struct error *err)
{
    const struct backend *backend = thread->worker->backend;
    const struct sweep_options *options = thread->worker->options;
    int64_t operations = timed_operations(thread->worker);
    double worked_s = 0;
    set_timeouts(thread, "timing", operations, options->blocking ? operations : 1, false);
    for (size_t i = 0; with_events && i < thread->count; i++)
        if (!backend->reserve_events(&thread->ranks[i], 2 * (size_t)event_spans(thread->worker), err))
            return false;
    if (options->graph_launches &&
        !(each_rank(thread, backend->begin_graph, err) && queue_iterations(thread, in_place, false, &worked_s, err) &&
          each_rank(thread, backend->end_graph, err)))
        return false;
    if (!barrier(thread, err))
        return false;

    double started_s = clock_now_s();
    if (options->graph_launches ? !launch_graphs(thread, with_events, err)
                                : !queue_iterations(thread, in_place, with_events, &worked_s, err))
        return false;
    double queued_s = clock_now_s();
    if (!wait_for_ranks(thread, err))
        return false;
    double ended_s = clock_now_s(), to_us = 1e6 / (double)operations;

    bool summed = options->blocking == BLOCKING_EACH_ITERATION;
    for (size_t i = 0; timed && i < thread->count; i++) {
        struct sample *sample = sample_of(thread, i, in_place);
        sample->time_us = (summed ? worked_s : thread->ranks[i].finished_s - started_s) * to_us;
        sample->thread_time_us = (summed ? worked_s : ended_s - started_s) * to_us;
        sample->cpu_time_us = (summed ? worked_s : queued_s - started_s) * to_us;
    }
    return !with_events || read_events(thread, in_place, err);
}

static bool check_once(struct sweep_thread *thread, bool in_place, struct error *err)
{
    const struct backend *backend = thread->worker->backend;
    int64_t round = ++thread->checks;
    set_timeouts(thread, "checking", 4 * (int64_t)thread->count, 3, false);
    for (size_t i = 0; i < thread->count; i++) {
        struct call call = thread_make_call(thread, i, in_place, 0);
        if (!verifier_fill(&thread->verifiers[i], &call, round, err))
            return false;
    }
    /* The path that was timed is the one that is checked. */
    bool graph = thread->worker->options->graph_launches > 0;
    if (!global_barrier(thread, err))
        return false;
    thread_reset_deadline(thread);
    if ((graph && !each_rank(thread, backend->begin_graph, err)) || !start(thread, in_place, 0, 1, err) ||
        (graph && !(each_rank(thread, backend->end_graph, err) && each_rank(thread, backend->launch_graph, err))) ||
        !wait_for_ranks(thread, err))
        return false;
    for (size_t i = 0; i < thread->count; i++) {
        struct call call = thread_make_call(thread, i, in_place, 0);
        struct sample *sample = sample_of(thread, i, in_place);
        int64_t wrong;
        thread_reset_deadline(thread);
        if (!verifier_count(&thread->verifiers[i], &call, round, &wrong, err))
            return false;
        sample->wrong = MAX(sample->wrong, wrong);
    }
    return true;
}

/* Pre-faults the slices of the buffers that this size's operations use. */
static void touch_buffers(const struct sweep_thread *thread)
{
    const struct sweep_worker *worker = thread->worker;
    double used = (double)thread->asked_bytes * (double)worker->iters * (double)worker->options->agg_iters;
    int64_t bytes = (int64_t)fmin(used, (double)worker->max_bytes);
    for (size_t i = 0; worker->backend->touch && worker->options->pace_s > 0 && i < thread->count; i++) {
        worker->backend->touch(thread->send[i], bytes);
        worker->backend->touch(thread->receive[i], bytes);
    }
}

bool thread_measure(struct sweep_thread *thread, bool in_place, struct error *err)
{
    const struct sweep_worker *worker = thread->worker;
    const struct sweep_options *options = worker->options;
    set_timeouts(thread, "starting", 1, 1, !options->warmup_iters);
    touch_buffers(thread);
    if (!start(thread, in_place, 0, 1, err) || !wait_for_ranks(thread, err))
        return false;

    /* Recording an event on a GPU costs about as much as a small collective. So percentiles come from a separate pass,
     * unless -I asks for events in the timed loop. */
    bool with_events =
        options->per_iter || (options->percentiles && (!worker->backend->queues || options->graph_launches));
    if (!run_pass(thread, in_place, true, with_events, err) ||
        (options->percentiles && !with_events && !run_pass(thread, in_place, false, true, err)))
        return false;

    bool checkable = !(in_place && collective_traits[worker->task->collective].overwrites);
    for (int64_t check = 0; checkable && check < options->check_iters; check++)
        if (!check_once(thread, in_place, err))
            return false;
    return true;
}
