/* The order of a sweep's rows, and turning each into a fact. */
#include "sweep/worker/threads.h"

static bool merge_row(struct lane *lane, const json_t *processes, struct row *row, struct error *err)
{
    struct team *team = lane->team;
    enum collective collective = (enum collective)team->task->collective;
    int64_t ranks = team->ranks->peers;
    struct extent extent =
        collective_extent(collective, lane->asked_bytes, datatype_traits[lane->type].bytes, ranks, 0);
    row->bytes = extent.bytes;
    row->count = extent.count;
    row->type = (int)lane->type;
    row->op = collective_names_op(collective) ? (int)lane->op : UNKNOWN;
    row->root = collective_traits[collective].rooted ? lane->root : UNKNOWN;
    for (size_t in_place = 0; in_place < 2; in_place++) {
        AUTO_JSON *samples = json_array();
        for (size_t process = 0; process < json_array_size(processes); process++)
            json_array_extend(samples, json_array_get(json_array_get(processes, process), in_place));
        struct timing *timing = in_place ? &row->in_place : &row->out_of_place;
        if (!samples_merge(samples, team->options, collective, ranks, row->bytes, timing, err))
            return false;
        team->busbw_sum_gbs += timing->busbw_gbs;
        team->timings++;
        team->failed_checks += timing->wrong > 0;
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

/* Every process decides alike, from the slowest one's time. A size is long enough once time has begun to grow with
 * size, so that a passing delay does not end the sweep. */
static bool keep_pace(struct lane *lane, struct error *err)
{
    struct team *team = lane->team;
    const struct sweep_options *options = team->options;
    double mine_s = fmin(team->samples[0][0].thread_time_us, team->samples[0][1].thread_time_us) / 1e6;
    AUTO_JSON *agreed = bootstrap_agree(team->bootstrap, json_real(mine_s), longest, NULL, err);
    if (!agreed)
        return false;
    double time_s = json_number_value(agreed), factor = (double)options->step_factor;
    bool growing = team->previous_s > 0 && time_s >= (1 + factor) / 2 * team->previous_s;
    if ((time_s >= options->pace_s / 4 && growing) || time_s >= 4 * options->pace_s)
        team->pace_limit_bytes = lane->asked_bytes;
    team->previous_s = time_s;
    team->iters = (int64_t)fmin((double)options->iters, fmax(options->pace_s / (time_s * factor), 2));
    return true;
}

static bool report_row(struct lane *lane, struct error *err)
{
    struct team *team = lane->team;
    if (team->options->pace_s > 0 && !keep_pace(lane, err))
        return false;
    json_t *mine = json_pack("[[][]]");
    for (size_t rank = 0; rank < team->rank_count; rank++) {
        for (size_t in_place = 0; in_place < 2; in_place++) {
            struct sample *sample = &team->samples[rank][in_place];
            json_array_append_new(json_array_get(mine, in_place), shape_write(&sample_shape, sample));
            shape_clear(&sample_shape, sample);
        }
    }
    AUTO_JSON *processes = team->bootstrap->exchange(team->bootstrap, mine, TO_FIRST, err);
    if (!processes || team->bootstrap->process != 0)
        return processes != NULL;
    struct row row;
    shape_init(&row_shape, &row);
    bool merged = merge_row(lane, processes, &row, err);
    if (merged)
        team->events->on_fact(team->events->owner,
                              fact_of_sweep(FACT_ROW, team->task->id, shape_write(&row_shape, &row)));
    shape_clear(&row_shape, &row);
    return merged;
}

static bool sweep_sizes(struct lane *lane, struct error *err)
{
    const struct sweep_options *options = lane->team->options;
    int64_t last = lane->team->max_bytes, first = MIN(options->min_bytes, last);
    int64_t last_warmed = options->pace_s > 0 ? first : last; /* a paced sweep may never get to the last */
    for (lane->asked_bytes = first; lane->asked_bytes <= last_warmed; lane->asked_bytes = MAX(lane->asked_bytes * 2, 1))
        if (!lane_warm_up(lane, err))
            return false;
    for (int64_t cycle = 0; cycle < options->cycles || !options->cycles; cycle++)
        for (lane->asked_bytes = first; lane->asked_bytes <= last && !lane->team->pace_limit_bytes;
             lane->asked_bytes = sweep_next_bytes(options, lane->asked_bytes))
            if (!lane_measure(lane, false, err) || !lane_measure(lane, true, err) || !lane_meet(lane, report_row, err))
                return false;
    return true;
}

static bool sweep_roots(struct lane *lane, struct error *err)
{
    const struct team *team = lane->team;
    for (size_t i = 0; team->options->check_iters && i < lane->count; i++) {
        struct call call = lane_call(lane, i, false, 0);
        verifier_free(&lane->verifiers[i]);
        verifier_init(&lane->verifiers[i], team->backend, &call);
    }
    bool all = team->options->all_roots && collective_traits[team->task->collective].rooted;
    for (int64_t root = 0; root < (all ? lane->ranks->peers : 1); root++) {
        lane->root = all ? root : team->options->root;
        if (!sweep_sizes(lane, err))
            return false;
    }
    return true;
}

bool lane_sweep(struct lane *lane, struct error *err)
{
    const struct sweep_task *task = lane->team->task;
    bool all = task->options.op == OP_ALL;
    int ops = all && collective_names_op((enum collective)task->collective) ? OP_ALL : 1;
    EACH (type, &task->types) {
        for (int op = 0; op < ops; op++) {
            lane->type = (enum datatype) * type;
            lane->op = (enum redop)(all ? op : task->options.op);
            lane->asked_bytes = 0;
            if (!sweep_roots(lane, err))
                return false;
        }
    }
    return true;
}
