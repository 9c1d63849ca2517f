#include "sweep/judge/bandwidth_dips.h"

#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "sweep/expected/layout.h"

/* A size within this share of the peak is steady, whatever the line. */
static const double STEADY_SHARE = 0.8;
/* Where a healthy system may be some way off its peak, only this share of the line counts. */
static const double GROSS_SHARE = 0.5;

/* More than two operations lose to one retransmission timeout of TCP, which is at least 200 ms in Linux. */
static const double LEAST_STALL_US = 250e3;

struct sample {
    int64_t bytes;
    double busbw_gbs, time_us;
};

typedef LIST(struct sample) sample_list;

struct curve {
    const struct sweep *sweep;
    const struct bandwidth *bandwidth;
    sample_list samples;  /* by size, and at each size the fastest first */
    double least_time_us; /* of any sample. Latency takes no more than this of any other */
};

static int by_size_then_speed(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes > b->bytes) - (a->bytes < b->bytes)
                                : (a->busbw_gbs < b->busbw_gbs) - (a->busbw_gbs > b->busbw_gbs);
}

static void read_curve(struct curve *curve)
{
    const struct sweep *sweep = curve->sweep;
    /* A little less, since shares are rounded down. */
    double from_bytes = sweep_peaks_by_time(sweep) ? 1 : 0.99 * (double)bandwidth_peak_from_bytes(curve->bandwidth);
    EACH (row, &sweep->rows) {
        double gbs = row_least_busbw_gbs(sweep, row);
        if (!row_is_typical(row) || (double)row->bytes < from_bytes || isnan(gbs))
            continue;
        double time_us = row->out_of_place.time_us * row->out_of_place.busbw_gbs / gbs;
        *PUSH(&curve->samples) = (struct sample){row->bytes, gbs, gbs > 0 ? time_us : INFINITY};
        curve->least_time_us = fmin(curve->least_time_us, time_us);
    }
    if (curve->samples.count)
        qsort(curve->samples.at, curve->samples.count, sizeof *curve->samples.at, by_size_then_speed);
}

/* The figure to hold against the lines: the sample's own, raised by all that a healthy system may lose at that size.
 * `has_peaked` says that a size no larger was much faster, which latency can't explain. */
static double credited_gbs(const struct curve *curve, const struct sample *sample, bool has_peaked)
{
    double moving_us = sample->time_us - curve->least_time_us;
    double without_latency_gbs = isinf(moving_us) ? 0 : sample->busbw_gbs * sample->time_us / moving_us;
    if (sweep_peaks_by_time(curve->sweep))
        return moving_us >= LEAST_PEAK_US ? without_latency_gbs / GROSS_SHARE : INFINITY;
    if (has_peaked)
        return sample->busbw_gbs;
    if (curve->sweep->node_count != 1)
        return without_latency_gbs;
    bool may_climb = (double)sample->bytes < 1.98 * (double)bandwidth_peak_from_bytes(curve->bandwidth);
    return may_climb ? fmin(without_latency_gbs, sample->busbw_gbs / GROSS_SHARE) : sample->busbw_gbs;
}

/* The lines are for the largest size, and the model or the published results may give less at a smaller one. */
static double share_of_lines(const struct judge *judge, const struct sweep *sweep, int64_t bytes)
{
    if (sweep_peaks_by_time(sweep))
        return 1;
    struct layout largest = sweep_first_layout(judge->facts, judge->catalog, sweep), smaller = largest;
    smaller.bytes = bytes;
    return fmin(expect_line_ratio(&largest, &smaller), 1);
}

/* Off the GPUs' own paths a row is judged by its faster placement, which would hide a link that is slow for a second
 * or two at a time. Busy CPUs look the same, so this blames no hardware. */
static void judge_stalls(struct judge *judge, const struct curve *curve, const char *label)
{
    EACH (row, &curve->sweep->rows) {
        const struct timing *slower =
            row->in_place.time_us > row->out_of_place.time_us ? &row->in_place : &row->out_of_place;
        double allowed_us =
            curve->least_time_us + slower->time_us * slower->busbw_gbs / curve->bandwidth->expectation.least_gbs;
        if (!row_is_typical(row) || !(slower->time_us - allowed_us >= LEAST_STALL_US) ||
            slower->busbw_gbs >= STEADY_SHARE * curve->bandwidth->busbw_gbs)
            continue;
        finding_add(
            judge, "bandwidth-unsteady", sweep_only_node(curve->sweep), NULL,
            "%s falls to %s GB/s in one placement at %s, though it reaches %s. A link was slow for a moment, or the "
            "CPUs were busy",
            label, figure_label(slower->busbw_gbs).text, bytes_label(row->bytes).text,
            figure_label(curve->bandwidth->busbw_gbs).text)
            ->status = STATUS_INCOMPLETE;
        return;
    }
}

void judge_dips(struct judge *judge, const struct sweep *sweep, const struct bandwidth *bandwidth, const char *label)
{
    struct curve curve = {sweep, bandwidth, .least_time_us = INFINITY};
    read_curve(&curve);
    struct sample deepest = {.busbw_gbs = INFINITY};
    double best_so_far_gbs = 0;
    bool fails = false;
    int64_t dips = 0;
    EACH (sample, &curve.samples) {
        best_so_far_gbs = fmax(best_so_far_gbs, sample->busbw_gbs);
        if (sample->bytes == bandwidth->bytes)
            best_so_far_gbs = fmax(best_so_far_gbs, bandwidth->busbw_gbs);
        if (sample->busbw_gbs >= STEADY_SHARE * fmax(best_so_far_gbs, bandwidth->busbw_gbs))
            continue;
        double gbs = credited_gbs(&curve, sample, sample->busbw_gbs < STEADY_SHARE * best_so_far_gbs) /
                     share_of_lines(judge, sweep, sample->bytes);
        if (!(gbs < bandwidth->expectation.least_gbs))
            continue;
        dips++;
        fails |= gbs < bandwidth->expectation.fail_gbs;
        deepest = sample->busbw_gbs < deepest.busbw_gbs ? *sample : deepest;
    }
    list_free(&curve.samples);
    if (!dips && sweep_peaks_by_time(sweep))
        judge_stalls(judge, &curve, label);
    if (!dips)
        return;
    AUTO_TEXT more = {0};
    if (dips > 1)
        text_add(&more, ". %lld rows are too slow", (long long)dips);
    struct finding *finding =
        finding_add(judge, "bandwidth-unsteady", sweep_only_node(sweep), NULL,
                    "%s falls to %s GB/s at %s, though it reaches %s%s", label, figure_label(deepest.busbw_gbs).text,
                    bytes_label(deepest.bytes).text, figure_label(best_so_far_gbs).text, text_string(&more));
    if (!fails)
        finding->status = STATUS_INCOMPLETE;
}
