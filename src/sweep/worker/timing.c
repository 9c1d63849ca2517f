/* Timing and checking one size in one placement, by the method of nccl-tests. */
#include "sweep/worker/threads.h"

#include "base/clock.h"

struct call lane_call(const struct lane *lane, size_t index, bool in_place, int64_t iteration)
{
    const struct team *team = lane->team;
    struct rank *rank = &lane->ranks[index];
    enum collective collective = (enum collective)team->task->collective;
    int64_t type_bytes = datatype_traits[lane->type].bytes;
    struct extent extent = collective_extent(collective, lane->asked_bytes, type_bytes, rank->peers, rank->index);
    /* Each iteration takes the next slice of the buffers, so that caches don't help. */
    int64_t slice = extent.bytes ? iteration % (team->max_bytes / extent.bytes) : 0;
    int64_t shift = slice * extent.bytes + team->options->unalign * type_bytes;
    return (struct call){
        .rank = rank,
        .collective = collective,
        .type = lane->type,
        .op = lane->op,
        .scalar = pattern_scalar(&(struct pattern){.type = lane->type, .op = lane->op}, rank->index),
        .root = lane->root,
        .count = extent.count,
        .send = in_place ? lane->receive[index] + shift + extent.send_offset : lane->send[index] + shift,
        .receive = lane->receive[index] + shift + (in_place ? extent.receive_offset : 0),
    };
}

/* Starts `count` operations on every rank, as one group. */
static bool start(struct lane *lane, bool in_place, int64_t first, int64_t count, struct error *err)
{
    size_t calls = 0;
    for (int64_t operation = first; operation < first + count; operation++)
        for (size_t i = 0; i < lane->count; i++)
            lane->calls[calls++] = lane_call(lane, i, in_place, operation);
    return lane->team->backend->start(lane->calls, calls, err);
}

static bool wait_for_ranks(struct lane *lane, struct error *err)
{
    lane_start_deadline(lane);
    return lane->team->backend->wait(lane->ranks, lane->count, err);
}

static bool each_rank(struct lane *lane, bool (*step)(struct rank *, struct error *), struct error *err)
{
    for (size_t i = 0; i < lane->count; i++)
        if (!step(&lane->ranks[i], err))
            return false;
    return true;
}

static bool mark(struct lane *lane, int64_t index, struct error *err)
{
    for (size_t i = 0; i < lane->count; i++)
        if (!lane->team->backend->mark(&lane->ranks[i], (size_t)index, err))
            return false;
    return true;
}

/* A barrier that releases everyone within microseconds. The bootstrap's is too loose for small sizes, so the ranks
 * meet in a tiny all_reduce. */
static bool line_up(struct lane *lane, struct error *err)
{
    const struct team *team = lane->team;
    if (team->bootstrap->processes == 1 && team->backend->queues)
        return lane_meet(lane, NULL, err);
    for (size_t i = 0; i < lane->count; i++)
        lane->calls[i] = (struct call){.rank = &lane->ranks[i],
                                       .collective = ALL_REDUCE,
                                       .type = TYPE_INT32,
                                       .op = OP_SUM,
                                       .count = 1,
                                       .send = lane->sync[i],
                                       .receive = lane->sync[i]};
    lane_start_deadline(lane);
    return team->backend->start(lane->calls, lane->count, err) && wait_for_ranks(lane, err);
}

/* The bootstrap's barrier goes first: it spans the groups of a split, and it shows who is missing. */
static bool barrier(struct lane *lane, struct error *err)
{
    return lane_meet_all(lane, err) && line_up(lane, err);
}

/* Sets the time that each wait may take, and tells the agent when to give up on all `waits` of them. */
static void allow(struct lane *lane, const char *doing, int64_t operations, int64_t waits, bool first_use)
{
    const struct team *team = lane->team;
    double slowest_gbs = team->options->slowest_gbs, timeout_s = team->options->timeout_s;
    double moving_s = slowest_gbs > 0 ? (double)operations * (double)lane->asked_bytes / slowest_gbs / 1e9 : 0;
    moving_s += team->options->pace_s > 0 ? 8 * team->options->pace_s : 0;
    lane->allowed_s = timeout_s > 0 ? timeout_s + moving_s : 0;
    lane_start_deadline(lane);
    if (lane->first)
        return;
    AUTO_FREE char *what =
        xformat("%s %s of %s", doing, collective_names[team->task->collective], bytes_label(lane->asked_bytes).text);
    double within_s = timeout_s > 0 ? timeout_s * (double)(slowest_gbs > 0 ? 1 : waits) + moving_s : 0;
    if (first_use && within_s > 0)
        within_s += sweep_first_use_allowance_s((enum collective)team->task->collective, team->ranks->peers);
    team->bootstrap->announce(team->bootstrap, what, within_s);
}

bool lane_warm_up(struct lane *lane, struct error *err)
{
    int64_t iterations = lane->team->options->warmup_iters;
    allow(lane, "warming up", iterations, 1, true);
    for (int64_t i = 0; i < iterations; i++)
        if (!start(lane, false, i, 1, err))
            return false;
    return wait_for_ranks(lane, err);
}

/* One iteration of -m operations. Under -z 3, `worked_s` gains its time without the barrier's. */
static bool iterate(struct lane *lane, bool in_place, int64_t iteration, bool marked, double *worked_s,
                    struct error *err)
{
    const struct sweep_options *options = lane->team->options;
    int64_t first = iteration * options->agg_iters;
    if (options->blocking == BLOCKING_NONE)
        return (!marked || mark(lane, iteration, err)) && start(lane, in_place, first, options->agg_iters, err);
    if (options->blocking == BLOCKING_EACH_ITERATION) {
        double started_s = clock_now_s();
        if ((marked && !mark(lane, 2 * iteration, err)) || !start(lane, in_place, first, options->agg_iters, err) ||
            (marked && !mark(lane, 2 * iteration + 1, err)) || !wait_for_ranks(lane, err))
            return false;
        *worked_s += clock_now_s() - started_s;
        return line_up(lane, err);
    }
    if (marked && !mark(lane, iteration, err))
        return false;
    for (int64_t operation = first; operation < first + options->agg_iters; operation++)
        if (!start(lane, in_place, operation, 1, err) || !wait_for_ranks(lane, err) ||
            (options->blocking == BLOCKING_WAIT_AND_MEET && !line_up(lane, err)))
            return false;
    return true;
}

static bool queue_iterations(struct lane *lane, bool in_place, bool marked, double *worked_s, struct error *err)
{
    const struct sweep_options *options = lane->team->options;
    for (int64_t iteration = 0; iteration < lane->team->iters; iteration++)
        if (!iterate(lane, in_place, iteration, marked, worked_s, err))
            return false;
    return !marked || options->blocking == BLOCKING_EACH_ITERATION || mark(lane, lane->team->iters, err);
}

static bool launch_graphs(struct lane *lane, bool marked, struct error *err)
{
    int64_t launches = lane->team->options->graph_launches;
    for (int64_t launch = 0; launch < launches; launch++)
        if ((marked && !mark(lane, launch, err)) || !each_rank(lane, lane->team->backend->launch_graph, err))
            return false;
    return !marked || mark(lane, launches, err);
}

static int64_t timed_operations(const struct team *team)
{
    const struct sweep_options *options = team->options;
    return team->iters * options->agg_iters * MAX(options->graph_launches, 1);
}

/* Marks go around each iteration or, where the iterations are a graph, around each launch of it. */
static int64_t marked_spans(const struct team *team)
{
    const struct sweep_options *options = team->options;
    return options->graph_launches ? options->graph_launches : team->iters;
}

static struct sample *sample_of(struct lane *lane, size_t index, bool in_place)
{
    return &lane->team->samples[lane->first + index][in_place];
}

static bool read_marks(struct lane *lane, bool in_place, struct error *err)
{
    const struct sweep_options *options = lane->team->options;
    size_t spans = (size_t)marked_spans(lane->team), stride = options->blocking == BLOCKING_EACH_ITERATION ? 2 : 1;
    for (size_t i = 0; i < lane->count; i++) {
        for (size_t span = 0; span < spans; span++) {
            double *time_us = PUSH(&sample_of(lane, i, in_place)->iterations_us);
            if (!lane->team->backend->between_marks(&lane->ranks[i], span * stride, span * stride + 1, time_us, err))
                return false;
            *time_us *= (double)spans / (double)timed_operations(lane->team);
        }
    }
    return true;
}

static bool run_pass(struct lane *lane, bool in_place, bool timed, bool marked, struct error *err)
{
    const struct backend *backend = lane->team->backend;
    const struct sweep_options *options = lane->team->options;
    int64_t operations = timed_operations(lane->team);
    double worked_s = 0;
    allow(lane, "timing", operations, options->blocking ? operations : 1, false);
    for (size_t i = 0; marked && i < lane->count; i++)
        if (!backend->reserve_marks(&lane->ranks[i], 2 * (size_t)marked_spans(lane->team), err))
            return false;
    if (options->graph_launches &&
        !(each_rank(lane, backend->begin_graph, err) && queue_iterations(lane, in_place, false, &worked_s, err) &&
          each_rank(lane, backend->end_graph, err)))
        return false;
    if (!barrier(lane, err))
        return false;

    double started_s = clock_now_s();
    if (options->graph_launches ? !launch_graphs(lane, marked, err)
                                : !queue_iterations(lane, in_place, marked, &worked_s, err))
        return false;
    double queued_s = clock_now_s();
    if (!wait_for_ranks(lane, err))
        return false;
    double ended_s = clock_now_s(), to_us = 1e6 / (double)operations;

    bool summed = options->blocking == BLOCKING_EACH_ITERATION;
    for (size_t i = 0; timed && i < lane->count; i++) {
        struct sample *sample = sample_of(lane, i, in_place);
        sample->time_us = (summed ? worked_s : lane->ranks[i].finished_s - started_s) * to_us;
        sample->thread_time_us = (summed ? worked_s : ended_s - started_s) * to_us;
        sample->cpu_time_us = (summed ? worked_s : queued_s - started_s) * to_us;
    }
    return !marked || read_marks(lane, in_place, err);
}

static bool check_once(struct lane *lane, bool in_place, struct error *err)
{
    const struct backend *backend = lane->team->backend;
    int64_t round = ++lane->checks;
    allow(lane, "checking", 4 * (int64_t)lane->count, 3, false);
    for (size_t i = 0; i < lane->count; i++) {
        struct call call = lane_call(lane, i, in_place, 0);
        if (!verifier_fill(&lane->verifiers[i], &call, round, err))
            return false;
    }
    /* The path that was timed is the one that is checked. */
    bool graph = lane->team->options->graph_launches > 0;
    if (!lane_meet_all(lane, err))
        return false;
    lane_start_deadline(lane);
    if ((graph && !each_rank(lane, backend->begin_graph, err)) || !start(lane, in_place, 0, 1, err) ||
        (graph && !(each_rank(lane, backend->end_graph, err) && each_rank(lane, backend->launch_graph, err))) ||
        !wait_for_ranks(lane, err))
        return false;
    for (size_t i = 0; i < lane->count; i++) {
        struct call call = lane_call(lane, i, in_place, 0);
        struct sample *sample = sample_of(lane, i, in_place);
        int64_t wrong;
        lane_start_deadline(lane);
        if (!verifier_count(&lane->verifiers[i], &call, round, &wrong, err))
            return false;
        sample->wrong = MAX(sample->wrong, wrong);
    }
    return true;
}

/* The slices that this size's operations take. */
static void touch_buffers(const struct lane *lane)
{
    const struct team *team = lane->team;
    double used = (double)lane->asked_bytes * (double)team->iters * (double)team->options->agg_iters;
    int64_t bytes = (int64_t)fmin(used, (double)team->max_bytes);
    for (size_t i = 0; team->backend->touch && team->options->pace_s > 0 && i < lane->count; i++) {
        team->backend->touch(lane->send[i], bytes);
        team->backend->touch(lane->receive[i], bytes);
    }
}

bool lane_measure(struct lane *lane, bool in_place, struct error *err)
{
    const struct team *team = lane->team;
    const struct sweep_options *options = team->options;
    allow(lane, "starting", 1, 1, !options->warmup_iters);
    touch_buffers(lane);
    if (!start(lane, in_place, 0, 1, err) || !wait_for_ranks(lane, err))
        return false;

    /* A mark on a GPU costs about as much as a small collective, so unless -I asks for marks in the timed loop,
     * percentiles come from a pass of their own. */
    bool marked = options->per_iter || (options->percentiles && (!team->backend->queues || options->graph_launches));
    if (!run_pass(lane, in_place, true, marked, err) ||
        (options->percentiles && !marked && !run_pass(lane, in_place, false, true, err)))
        return false;

    bool checkable = !(in_place && collective_traits[team->task->collective].overwrites);
    for (int64_t check = 0; checkable && check < options->check_iters; check++)
        if (!check_once(lane, in_place, err))
            return false;
    return true;
}
