/* The test data of collectives, at rank counts that no test machine can run. The result must be correct in any order of
 * the ranks, and wrong after any mistake. */
#include <stdlib.h>

#include "backend/host/reduce.h"
#include "sweep/worker/pattern.h"
#include "unit.h"

static const int64_t rank_counts[] = {2, 3, 8, 24, 127, 256, 1000, 4096};

enum { NOBODY = -1 };

struct mistake {
    int64_t lost, doubled;
};

/* Reduces one element as a back end does, rounding after every step, from rank `first` on around the ring. */
static uint64_t reduce(const struct pattern *pattern, int64_t index, int64_t first, struct mistake mistake)
{
    struct rank rank = {.peers = pattern->ranks};
    struct call call = {.rank = &rank, .type = pattern->type, .op = pattern->op};
    uint64_t total = 0;
    bool started = false;
    for (int64_t step = 0; step < pattern->ranks; step++) {
        int64_t who = (first + step) % pattern->ranks;
        uint64_t input = pattern_input(pattern, who, index), term = 0;
        call.scalar = pattern_scalar(pattern, who);
        reduce_prepare(&call, (char *)&term, (const char *)&input, 1);
        for (int times = 1 + (who == mistake.doubled) - (who == mistake.lost); times > 0; times--) {
            if (started)
                reduce_combine(&call, (char *)&total, (const char *)&total, (const char *)&term, 1);
            else
                total = term;
            started = true;
        }
    }
    reduce_finish(&call, (char *)&total, 1);
    return total;
}

static uint64_t expected(const struct pattern *pattern, int64_t index)
{
    uint64_t bits = pattern_result(pattern, index);
    return element_load(pattern->type, &bits, 0);
}

static void each_pattern(void (*test)(const struct pattern *))
{
    for (size_t i = 0; i < COUNT_OF(rank_counts); i++) {
        for (enum datatype type = 0; type < TYPE_ALL; type++) {
            for (enum redop op = 0; op < OP_ALL; op++) {
                struct pattern pattern = pattern_create(type, op, rank_counts[i]);
                test(&pattern);
            }
        }
    }
}

#define FAIL_FOR(pattern, what)                                                                      \
    fail_msg("%s %s on %lld ranks: %s", datatype_names[(pattern)->type], redop_names[(pattern)->op], \
             (long long)(pattern)->ranks, what)

static void test_any_order(const struct pattern *pattern)
{
    for (int64_t index = 0; index < 12; index++)
        if (reduce(pattern, index, index * 37, (struct mistake){NOBODY, NOBODY}) != expected(pattern, index))
            FAIL_FOR(pattern, "the result depends on the order");
}

static void results_are_exact_in_any_order(void **state)
{
    each_pattern(test_any_order);
}

/* The average of that many ranks in so few bits is nearly always 0, whatever the input. */
static bool is_blind(const struct pattern *pattern)
{
    bool integer = pattern->type == TYPE_INT8 || pattern->type == TYPE_UINT8;
    return pattern->op == OP_AVG &&
           (integer ? pattern->ranks > 64 : pattern->type == TYPE_F8E4M3 && pattern->ranks >= 1024);
}

/* Tries the elements whose window includes the rank. With enough range for all ranks, that is every element. */
static bool shows(const struct pattern *pattern, int64_t rank, struct mistake mistake, int turns)
{
    for (int64_t turn = 0; turn < turns; turn++) {
        int64_t index = (turn * pattern->ranks + rank) / pattern->window;
        if (reduce(pattern, index, 0, mistake) != expected(pattern, index))
            return true;
    }
    return false;
}

static void test_mistakes(const struct pattern *pattern)
{
    bool idempotent = pattern->op == OP_MAX || pattern->op == OP_MIN;
    /* Dividing may hide a difference in one element, so there it takes a few. */
    int turns = pattern->op == OP_AVG && !datatype_traits[pattern->type].exponent_bits ? 8 : 1;
    for (int64_t rank = 0; rank < pattern->ranks && !is_blind(pattern); rank += pattern->ranks / 3 + 1) {
        int64_t neighbour = (rank + 1) % pattern->ranks;
        if (!shows(pattern, rank, (struct mistake){rank, NOBODY}, turns))
            FAIL_FOR(pattern, "a lost contribution does not show at the rank's first turn");
        if (!idempotent && !shows(pattern, rank, (struct mistake){NOBODY, rank}, turns))
            FAIL_FOR(pattern, "a doubled contribution does not show at the rank's first turn");
        if (!shows(pattern, rank, (struct mistake){rank, neighbour}, 14))
            FAIL_FOR(pattern, "one rank's contribution can stand in for another's");
    }
}

static void lost_doubled_and_swapped_contributions_are_detected(void **state)
{
    each_pattern(test_mistakes);
}

static void test_shifts(const struct pattern *pattern)
{
    for (int64_t shift = 1; shift <= 1 << 30 && !is_blind(pattern); shift *= 8) {
        int64_t index = 0;
        while (index < 32 && expected(pattern, index) == expected(pattern, (index + shift) % pattern->period))
            index++;
        if (index == 32)
            FAIL_FOR(pattern, "a result looks the same in another place");
    }
}

static void a_result_in_the_wrong_place_is_detected(void **state)
{
    each_pattern(test_shifts);
}

static void every_rank_contributes_within_the_period(void **state)
{
    for (int64_t ranks = 2; ranks <= 1000000; ranks = ranks * 3 / 2 + 1) {
        for (enum datatype type = 0; type < TYPE_ALL; type++) {
            for (enum redop op = 0; op < OP_ALL; op++) {
                struct pattern pattern = pattern_create(type, op, ranks);
                assert_true(pattern.window * pattern.period >= ranks);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_are_exact_in_any_order),
        cmocka_unit_test(lost_doubled_and_swapped_contributions_are_detected),
        cmocka_unit_test(a_result_in_the_wrong_place_is_detected),
        cmocka_unit_test(every_rank_contributes_within_the_period),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
