#include "parse/nccl_tests/identify_collective.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/text.h"

/* The ranks that the figures allow. */
struct range {
    double least, most;
};

/* Half of the last digit that a time may have been printed with: releases gave 2, 1 or no decimals, then exponents. */
static double time_rounding_us(double time_us)
{
    return time_us >= 1e7 ? time_us * 0.05 : time_us >= 1e4 ? 0.5 : time_us >= 100 ? 0.05 : 0.005;
}

static double bandwidth_rounding_gbs(double gbs)
{
    return gbs >= 1000 ? 0.05 : 0.005;
}

/* Bus bandwidth over size/time, narrowed by every row. Size over time is more exact than the printed algbw. */
static struct range bus_factor(const struct sweep *sweep)
{
    struct range factor = {0, INFINITY};
    EACH (row, &sweep->rows) {
        const struct timing *timing = &row->out_of_place;
        if (!row->bytes || isnan(timing->busbw_gbs))
            continue;
        double slack = bandwidth_rounding_gbs(timing->busbw_gbs) * 1.01, time_slack = time_rounding_us(timing->time_us);
        struct range speed = {(double)row->bytes / (timing->time_us + time_slack) / 1e3,
                              (double)row->bytes / fmax(timing->time_us - time_slack, 0) / 1e3};
        if (isnan(timing->time_us))
            speed = (struct range){fmax(timing->algbw_gbs - slack, 0), timing->algbw_gbs + slack};
        factor.least = fmax(factor.least, (timing->busbw_gbs - slack) / speed.most);
        factor.most = fmin(factor.most, (timing->busbw_gbs + slack) / speed.least);
    }
    /* Rows that contradict each other were edited or scaled: keep all that lies between. */
    return (struct range){fmin(factor.least, factor.most), fmax(factor.least, factor.most)};
}

/* Size over count gives the ranks where the count is one share, and 1 otherwise. -1 if no row tells. */
static int64_t shares_of(const struct sweep *sweep)
{
    EACH (row, &sweep->rows)
        if (row->count > 0 && row->type != UNKNOWN)
            return row->bytes / row->count / datatype_traits[row->type].bytes;
    return UNKNOWN;
}

/* From 2(n-1)/n. */
static struct range all_reduce_ranks(struct range factor)
{
    return (struct range){ceil(2 / (2 - fmin(factor.least, 1.9999999)) - 1e-9),
                          factor.most < 2 ? floor(2 / (2 - factor.most) + 1e-9) : INFINITY};
}

static bool is_checked(const struct timing *timing)
{
    return timing->wrong != UNKNOWN || !isnan(timing->error);
}

static bool fits_figures(const struct sweep *sweep, enum collective collective, const struct clues *clues)
{
    const struct row *last = &sweep->rows.at[sweep->rows.count - 1];
    const struct timing *timing = &last->out_of_place;
    struct range factor = bus_factor(sweep);
    int64_t shares = shares_of(sweep);
    if (!collective_has_shares(collective)) {
        if (collective != ALL_REDUCE)
            return shares <= 1 && factor.least < 1.02 && factor.most > 0.98;
        return shares <= 1;
    }
    if (shares == 1) /* one rank, which has no bus bandwidth */
        return factor.least <= 0;
    if (!(timing->algbw_gbs > 0.02 * (double)shares))
        return true;
    /* Hypercube counts n-1 shares in both bandwidths, as all_gather and reduce_scatter did until 2020. */
    bool equal = timing->algbw_gbs == timing->busbw_gbs;
    bool early = !clues->counts_wrong && (collective == ALL_GATHER || collective == REDUCE_SCATTER);
    return early || equal == (collective == HYPERCUBE);
}

static bool fits(const struct sweep *sweep, enum collective collective, const struct clues *clues)
{
    const struct collective_traits *traits = &collective_traits[collective];
    const struct row *row = &sweep->rows.at[sweep->rows.count - 1];
    /* The redop column came to sendrecv with #wrong. Before that, only alltoall had it and left it blank. */
    bool names_op = traits->reduces || (collective == SENDRECV && clues->has_redop);
    bool blank_op = clues->has_redop && row->op == UNKNOWN && !clues->counts_wrong;
    if ((row->op != UNKNOWN) != names_op || (row->root >= 0) != traits->rooted)
        return false;
    if (!clues->counts_wrong && !traits->reduces && (blank_op != (collective == ALLTOALL) || names_op))
        return false;
    if (is_checked(&row->out_of_place) && is_checked(&row->in_place) == traits->overwrites)
        return false;
    if (collective == ALL_REDUCE && sweep->ranks > 2 && all_reduce_ranks(bus_factor(sweep)).most <= 2)
        return false;
    return fits_figures(sweep, collective, clues);
}

static void identify_collective(struct sweep *sweep, const struct clues *clues)
{
    for (int collective = 0; sweep->rows.count && collective < COLLECTIVE_COUNT; collective++)
        if (fits(sweep, (enum collective)collective, clues))
            choices_add(&sweep->candidates, collective);
    if (clues->named != UNKNOWN)
        sweep->collective = clues->named;
    else if (clues->hinted != UNKNOWN && (!sweep->rows.count || choices_have(&sweep->candidates, clues->hinted)))
        sweep->collective = clues->hinted;
    else if (sweep->candidates.count == 1)
        sweep->collective = sweep->candidates.at[0];
    if (sweep->collective != UNKNOWN)
        list_free(&sweep->candidates);
}

static int by_rank(const void *left, const void *right)
{
    int64_t a = ((const struct device *)left)->rank, b = ((const struct device *)right)->rank;
    return (a > b) - (a < b);
}

/* The list's own word: the ranks of the table's group if it has no gaps, else its highest rank and one. */
static int64_t listed_ranks(struct sweep *sweep)
{
    if (!sweep->devices.count)
        return UNKNOWN;
    qsort(sweep->devices.at, sweep->devices.count, sizeof *sweep->devices.at, by_rank);
    AUTO_JSON *groups = json_object();
    int64_t members = 0;
    EACH (device, &sweep->devices) {
        AUTO_FREE char *group = xformat("%lld", (long long)device->group);
        json_object_set_new(groups, group, json_true());
        members += device->group == sweep->devices.at[0].group;
    }
    sweep->groups = (int64_t)json_object_size(groups);
    return sweep->groups > 1 ? members : sweep->devices.at[sweep->devices.count - 1].rank + 1;
}

/* The figures outrank the list of devices, which people shorten. */
static void identify_ranks(struct sweep *sweep, int64_t listed)
{
    int64_t shares = shares_of(sweep);
    struct range ranks = all_reduce_ranks(bus_factor(sweep));
    sweep->ranks = listed;
    if (shares > 1)
        sweep->ranks = shares;
    else if (sweep->collective == ALL_REDUCE && sweep->rows.count && ranks.least == ranks.most)
        sweep->ranks = (int64_t)ranks.least;
    else if (sweep->collective == ALL_REDUCE && ranks.least <= ranks.most &&
             ((double)listed < ranks.least || (double)listed > ranks.most))
        sweep->ranks = UNKNOWN;
}

/* Launchers give each node a run of ranks, so a gap in the list hides no node if one node is on both sides of it. */
static void identify_nodes(struct sweep *sweep)
{
    AUTO_JSON *seen = json_object();
    const struct device *previous = NULL;
    bool whole = true;
    EACH (device, &sweep->devices) {
        whole &=
            previous ? device->rank <= previous->rank + 1 || streq(device->node, previous->node) : device->rank == 0;
        previous = device;
        if (device->group == sweep->devices.at[0].group && !json_object_get(seen, device->node)) {
            json_object_set_new(seen, device->node, json_true());
            strings_add(&sweep->nodes, device->node);
        }
    }
    int64_t in_one_process = MAX(sweep->options.threads, 1) * MAX(sweep->options.gpus, 1);
    if (previous && whole && sweep->ranks > 0 && previous->rank + 1 >= sweep->ranks)
        sweep->node_count = (int64_t)sweep->nodes.count;
    else if (sweep->ranks == in_one_process && sweep->nodes.count <= 1)
        sweep->node_count = 1;
}

void identify_sweep(struct sweep *sweep, const struct clues *clues)
{
    int64_t listed = listed_ranks(sweep);
    sweep->ranks = listed = sweep->groups > 1 ? listed : MAX(listed, clues->nccl_ranks);
    identify_collective(sweep, clues);
    identify_ranks(sweep, listed);
    if (sweep->ranks < 1 || sweep->ranks > MOST_SWEEP_RANKS)
        sweep->ranks = UNKNOWN;
    identify_nodes(sweep);
}
