#include "sweep/judge/locate_gpus.h"

#include "base/stats.h"
#include "base/text.h"
#include "sweep/judge/bandwidth.h"

/* One with a neighbour, and two with good partners. */
enum { MOST_PAIRS_PER_GPU = 3 };

bool sweep_hung(const struct sweep *sweep)
{
    bool hung = false;
    EACH (stop, &sweep->stops) {
        if (stop->kind == STOP_CRASHED || (stop->kind == STOP_FAILED && !streq(stop->cause, "peer-lost")))
            return false;
        hung |= stop->kind == STOP_STALLED || stop->kind == STOP_SILENT;
    }
    return hung;
}

const struct worker_stop *sweep_silent_worker(const struct sweep *sweep)
{
    const struct worker_stop *silent = NULL;
    EACH (stop, &sweep->stops) {
        /* Healthy ranks fall silent too, when they block inside NCCL for one that is missing. */
        if (stop->kind == STOP_SILENT && silent)
            return NULL;
        if (stop->kind == STOP_SILENT)
            silent = stop;
    }
    return silent;
}

bool sweep_shares_results(const struct sweep *sweep)
{
    /* In an all_gather of two, a share has one receiver besides its owner. */
    return sweep->collective == ALL_REDUCE || (sweep->collective == ALL_GATHER && sweep->ranks > 2);
}

void sweep_wrong_ranks(const struct sweep *sweep, choice_list *ranks)
{
    EACH (row, &sweep->rows) {
        EACH (rank, &row->out_of_place.wrong_ranks)
            choices_add(ranks, (int)*rank);
        EACH (rank, &row->in_place.wrong_ranks)
            choices_add(ranks, (int)*rank);
    }
}

static int64_t first_wrong_bytes(const struct sweep *sweep)
{
    EACH (row, &sweep->rows)
        if (row_wrong(row))
            return row->bytes;
    return UNKNOWN;
}

static void add_trouble(struct location *location, enum trouble trouble, int64_t bytes)
{
    location->min_bytes = location->troubles ? MIN(location->min_bytes, bytes) : bytes;
    location->max_bytes = MAX(location->max_bytes, bytes);
    location->troubles |= TROUBLE_BIT(trouble);
}

static void find_troubles(const struct facts *facts, const struct catalog *catalog, const struct sweep *sweep,
                          struct location *location)
{
    AUTO(list_free) choice_list wrong_ranks = {0};
    sweep_wrong_ranks(sweep, &wrong_ranks);
    struct bandwidth bandwidth = bandwidth_assess(facts, catalog, sweep);
    int64_t last = sweep_last_asked_bytes(sweep);
    bool hung = sweep_hung(sweep);
    if (hung && sweep_silent_worker(sweep))
        return;
    /* Without a row, it hung while warming up, which may have been at any size. */
    if (hung)
        add_trouble(location, TROUBLE_HUNG,
                    sweep->rows.count ? MIN(sweep_next_bytes(&sweep->options, bandwidth.bytes), last) : last);
    if (wrong_ranks.count > 1 || (wrong_ranks.count && !sweep_shares_results(sweep)))
        add_trouble(location, TROUBLE_WRONG, first_wrong_bytes(sweep));
    /* Only over NVLink are all pairs alike. Over PCIe, a slow pair may just be far apart. A sweep that hung has not
     * shown its bandwidth, so the pairs do. */
    if (bandwidth.gpu && (hung || (bandwidth_is_low(bandwidth.outcome) && sweep->complete)))
        add_trouble(location, TROUBLE_SLOW, hung ? last : bandwidth.bytes);
}

enum pair_outcome { SAYS_NOTHING, GOOD, BAD };

struct pair {
    const struct device *ends[2];
    double busbw_gbs;
    enum pair_outcome of[TROUBLE_COUNT];
};

typedef LIST(struct pair) pair_list;

static const struct device *device_with_ordinal(const struct sweep *sweep, int64_t ordinal)
{
    EACH (device, &sweep->devices)
        if (device->ordinal == ordinal)
            return device;
    return NULL;
}

static void read_pairs(const struct facts *facts, const struct catalog *catalog, const struct sweep *sweep,
                       pair_list *pairs)
{
    double best_gbs = 0;
    EACH (id, &sweep->pairs) {
        const struct sweep *test = &facts->sweeps.at[*id];
        struct bandwidth bandwidth = bandwidth_assess(facts, catalog, test);
        struct pair *pair = PUSH(pairs);
        for (size_t end = 0; end < MIN(test->devices.count, 2); end++)
            pair->ends[end] = device_with_ordinal(sweep, test->devices.at[end].ordinal);
        enum pair_outcome finished = test->complete ? GOOD : SAYS_NOTHING;
        bool low = bandwidth.outcome != BANDWIDTH_TOO_SMALL && bandwidth.busbw_gbs < bandwidth.expectation.busbw_gbs;
        pair->busbw_gbs = bandwidth.busbw_gbs;
        pair->of[TROUBLE_HUNG] = sweep_hung(test) ? BAD : finished;
        pair->of[TROUBLE_WRONG] = first_wrong_bytes(test) != UNKNOWN ? BAD : finished;
        pair->of[TROUBLE_SLOW] = test->complete && low ? BAD : finished;
        best_gbs = test->complete ? fmax(best_gbs, pair->busbw_gbs) : best_gbs;
    }
    /* Slow is under the hardware's figure, and also a tenth under what a pair of this node can do. */
    EACH (pair, pairs)
        if (pair->of[TROUBLE_SLOW] == BAD && pair->busbw_gbs >= 0.9 * best_gbs)
            pair->of[TROUBLE_SLOW] = GOOD;
}

static bool has(const struct pair *pair, const struct device *device)
{
    return pair->ends[0] == device || pair->ends[1] == device;
}

static bool is_known_good(const pair_list *pairs, const struct device *device, enum trouble trouble)
{
    EACH (pair, pairs)
        if (pair->of[trouble] == GOOD && has(pair, device))
            return true;
    return false;
}

/* A GPU that is free of this trouble. If there is a choice, it is one that the suspect has not met. */
static const struct device *good_partner(const struct sweep *sweep, const pair_list *pairs,
                                         const struct device *suspect, enum trouble trouble)
{
    const struct device *partner = NULL;
    EACH (device, &sweep->devices) {
        bool met = false;
        EACH (pair, pairs)
            met |= has(pair, device) && has(pair, suspect);
        if (is_known_good(pairs, device, trouble) && (!partner || !met))
            partner = device;
    }
    return partner;
}

static void examine(const struct sweep *sweep, const pair_list *pairs, const struct device *suspect,
                    enum trouble trouble, struct location *location)
{
    const struct device *partner = good_partner(sweep, pairs, suspect, trouble);
    if (!partner || is_known_good(pairs, suspect, trouble))
        return;
    struct culprit culprit = {.device = suspect, .trouble = trouble};
    bool confirmed = false, retest_broke_off = false;
    EACH (pair, pairs) {
        if (!has(pair, suspect))
            continue;
        bool is_retest = pair >= pairs->at + sweep->devices.count &&
                         is_known_good(pairs, pair->ends[pair->ends[0] == suspect], trouble);
        confirmed |= is_retest && pair->of[trouble] == BAD;
        retest_broke_off |= is_retest && pair->of[trouble] == SAYS_NOTHING;
        culprit.partners += pair->of[trouble] == BAD;
        culprit.busbw_gbs += pair->of[trouble] == BAD ? pair->busbw_gbs : 0;
    }
    if (confirmed && culprit.partners >= 2) {
        culprit.busbw_gbs /= (double)culprit.partners;
        if (trouble != TROUBLE_SLOW || culprit.busbw_gbs < 0.9 * location->good_busbw_gbs)
            *PUSH(&location->culprits) = culprit;
    } else if (!retest_broke_off && !location->next[0] && pairs->count < MOST_PAIRS_PER_GPU * sweep->devices.count) {
        location->next[0] = suspect;
        location->next[1] = partner;
    }
}

struct location locate_gpus(const struct facts *facts, const struct catalog *catalog, const struct sweep *sweep)
{
    struct location location = {.good_busbw_gbs = NAN};
    size_t gpus = sweep->devices.count;
    /* Of two GPUs, nothing can single out one. */
    if (sweep->backend != BACKEND_NCCL || sweep->node_count != 1 || gpus < 3 || !sweep_counts(sweep) || sweep->external)
        return location;
    find_troubles(facts, catalog, sweep, &location);
    if (!location.troubles)
        return location;
    if (sweep->pairs.count < gpus) {
        location.next[0] = &sweep->devices.at[sweep->pairs.count];
        location.next[1] = &sweep->devices.at[(sweep->pairs.count + 1) % gpus];
        return location;
    }

    AUTO(list_free) pair_list pairs = {0};
    AUTO(list_free) real_list good_gbs = {0};
    read_pairs(facts, catalog, sweep, &pairs);
    EACH (pair, &pairs) {
        location.slow_pairs += pair->of[TROUBLE_SLOW] == BAD;
        if (pair->of[TROUBLE_SLOW] == GOOD)
            *PUSH(&good_gbs) = pair->busbw_gbs;
    }
    location.good_busbw_gbs = percentile(good_gbs.at, good_gbs.count, 50);
    /* A wrong result counts in any pair, whatever the pairs were run for. */
    unsigned sought = location.troubles | TROUBLE_BIT(TROUBLE_WRONG);
    for (enum trouble trouble = 0; trouble < TROUBLE_COUNT; trouble++)
        EACH (device, &sweep->devices)
            if (sought & TROUBLE_BIT(trouble))
                examine(sweep, &pairs, device, trouble, &location);
    return location;
}

bool location_has_culprit(const struct location *location, enum trouble trouble)
{
    EACH (culprit, &location->culprits)
        if (culprit->trouble == trouble)
            return true;
    return false;
}

void location_free(struct location *location)
{
    list_free(&location->culprits);
}
