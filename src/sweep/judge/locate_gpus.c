#include "sweep/judge/locate_gpus.h"

#include "base/stats.h"
#include "base/text.h"
#include "sweep/judge/bandwidth.h"

/* Each GPU adds one pair with a neighbour, and at most two with good partners. */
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

static void add_symptom(struct gpu_search *search, enum symptom symptom, int64_t bytes)
{
    search->min_bytes = search->symptoms ? MIN(search->min_bytes, bytes) : bytes;
    search->max_bytes = MAX(search->max_bytes, bytes);
    search->symptoms |= SYMPTOM_BIT(symptom);
}

static void find_symptoms(const struct facts *facts, const struct catalog *catalog, const struct sweep *sweep,
                          struct gpu_search *search)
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
        add_symptom(search, SYMPTOM_HUNG,
                    sweep->rows.count ? MIN(sweep_next_bytes(&sweep->options, bandwidth.bytes), last) : last);
    if (wrong_ranks.count > 1 || (wrong_ranks.count && !sweep_shares_results(sweep)))
        add_symptom(search, SYMPTOM_WRONG, first_wrong_bytes(sweep));
    /* Only over NVLink are all pairs equally fast. Over PCIe, a slow pair may just be far apart. A sweep that hung has
     * no bandwidth, so its pairs are checked for that too. */
    if (bandwidth.gpu && (hung || (bandwidth_is_low(bandwidth.outcome) && sweep->complete)))
        add_symptom(search, SYMPTOM_SLOW, hung ? last : bandwidth.bytes);
}

enum pair_outcome { INCONCLUSIVE, GOOD, BAD };

struct pair {
    const struct device *ends[2];
    double busbw_gbs;
    enum pair_outcome of[SYMPTOM_COUNT];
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
        enum pair_outcome finished = test->complete ? GOOD : INCONCLUSIVE;
        bool low = bandwidth.outcome != BANDWIDTH_TOO_SMALL && bandwidth.busbw_gbs < bandwidth.expectation.busbw_gbs;
        pair->busbw_gbs = bandwidth.busbw_gbs;
        pair->of[SYMPTOM_HUNG] = sweep_hung(test) ? BAD : finished;
        pair->of[SYMPTOM_WRONG] = first_wrong_bytes(test) != UNKNOWN ? BAD : finished;
        pair->of[SYMPTOM_SLOW] = test->complete && low ? BAD : finished;
        best_gbs = test->complete ? fmax(best_gbs, pair->busbw_gbs) : best_gbs;
    }
    /* A pair is slow only if it is under the expected bandwidth and also 10% under the best pair of this node. */
    EACH (pair, pairs)
        if (pair->of[SYMPTOM_SLOW] == BAD && pair->busbw_gbs >= 0.9 * best_gbs)
            pair->of[SYMPTOM_SLOW] = GOOD;
}

static bool has(const struct pair *pair, const struct device *device)
{
    return pair->ends[0] == device || pair->ends[1] == device;
}

static bool is_known_good(const pair_list *pairs, const struct device *device, enum symptom symptom)
{
    EACH (pair, pairs)
        if (pair->of[symptom] == GOOD && has(pair, device))
            return true;
    return false;
}

/* A GPU that is known not to have this symptom. It prefers one that has not been paired with the suspect yet. */
static const struct device *good_partner(const struct sweep *sweep, const pair_list *pairs,
                                         const struct device *suspect, enum symptom symptom)
{
    const struct device *partner = NULL;
    EACH (device, &sweep->devices) {
        bool met = false;
        EACH (pair, pairs)
            met |= has(pair, device) && has(pair, suspect);
        if (is_known_good(pairs, device, symptom) && (!partner || !met))
            partner = device;
    }
    return partner;
}

static void check_suspect(const struct sweep *sweep, const pair_list *pairs, const struct device *suspect,
                          enum symptom symptom, struct gpu_search *search)
{
    const struct device *partner = good_partner(sweep, pairs, suspect, symptom);
    if (!partner || is_known_good(pairs, suspect, symptom))
        return;
    struct faulty_gpu faulty = {.device = suspect, .symptom = symptom};
    bool confirmed = false, retest_unfinished = false;
    EACH (pair, pairs) {
        if (!has(pair, suspect))
            continue;
        bool is_retest = pair >= pairs->at + sweep->devices.count &&
                         is_known_good(pairs, pair->ends[pair->ends[0] == suspect], symptom);
        confirmed |= is_retest && pair->of[symptom] == BAD;
        retest_unfinished |= is_retest && pair->of[symptom] == INCONCLUSIVE;
        faulty.partners += pair->of[symptom] == BAD;
        faulty.busbw_gbs += pair->of[symptom] == BAD ? pair->busbw_gbs : 0;
    }
    if (confirmed && faulty.partners >= 2) {
        faulty.busbw_gbs /= (double)faulty.partners;
        if (symptom != SYMPTOM_SLOW || faulty.busbw_gbs < 0.9 * search->good_busbw_gbs)
            *PUSH(&search->faulty_gpus) = faulty;
    } else if (!retest_unfinished && !search->next[0] && pairs->count < MOST_PAIRS_PER_GPU * sweep->devices.count) {
        search->next[0] = suspect;
        search->next[1] = partner;
    }
}

struct gpu_search locate_gpus(const struct facts *facts, const struct catalog *catalog, const struct sweep *sweep)
{
    struct gpu_search search = {.good_busbw_gbs = NAN};
    size_t gpus = sweep->devices.count;
    /* With only two GPUs, no test can tell which one is at fault. */
    if (sweep->backend != BACKEND_NCCL || sweep->node_count != 1 || gpus < 3 || !sweep_affects_verdict(sweep) ||
        sweep->by_nccl_tests)
        return search;
    find_symptoms(facts, catalog, sweep, &search);
    if (!search.symptoms)
        return search;
    if (sweep->pairs.count < gpus) {
        search.next[0] = &sweep->devices.at[sweep->pairs.count];
        search.next[1] = &sweep->devices.at[(sweep->pairs.count + 1) % gpus];
        return search;
    }

    AUTO(list_free) pair_list pairs = {0};
    AUTO(list_free) real_list good_gbs = {0};
    read_pairs(facts, catalog, sweep, &pairs);
    EACH (pair, &pairs) {
        search.slow_pairs += pair->of[SYMPTOM_SLOW] == BAD;
        if (pair->of[SYMPTOM_SLOW] == GOOD)
            *PUSH(&good_gbs) = pair->busbw_gbs;
    }
    search.good_busbw_gbs = percentile(good_gbs.at, good_gbs.count, 50);
    /* A wrong result counts in any pair, whatever the pairs were run for. */
    unsigned sought = search.symptoms | SYMPTOM_BIT(SYMPTOM_WRONG);
    for (enum symptom symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
        EACH (device, &sweep->devices)
            if (sought & SYMPTOM_BIT(symptom))
                check_suspect(sweep, &pairs, device, symptom, &search);
    return search;
}

bool gpu_search_found(const struct gpu_search *search, enum symptom symptom)
{
    EACH (faulty, &search->faulty_gpus)
        if (faulty->symptom == symptom)
            return true;
    return false;
}

void gpu_search_free(struct gpu_search *search)
{
    list_free(&search->faulty_gpus);
}
