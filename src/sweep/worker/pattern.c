#include "sweep/worker/pattern.h"

#include <math.h>

#include "base/memory.h"

enum { SHORT_PERIOD = 8191, USUAL_PERIOD = 65521, LONG_PERIOD = 1048573, PRODUCT_WINDOW = 4 };

static uint64_t hash(int64_t rank, int64_t index)
{
    uint64_t bits = (uint64_t)index * 0x9e3779b97f4a7c15U + (uint64_t)rank * 0xd1b54a32d192ed03U + 1;
    for (int round = 0; round < 3; round++)
        bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93U;
    return bits ^ bits >> 32;
}

uint64_t pattern_noise(int64_t index)
{
    return hash(-1, index);
}

static bool is_real(const struct pattern *pattern)
{
    return datatype_traits[pattern->type].exponent_bits > 0;
}

static bool picks_one(const struct pattern *pattern)
{
    return pattern->op == OP_MAX || pattern->op == OP_MIN;
}

/* Every whole number up to this is exact in the type. */
static int64_t exact_range(const struct pattern *pattern)
{
    return (int64_t)2 << datatype_traits[pattern->type].fraction_bits;
}

/* 1/n is inexact unless n is a power of two, and sums of inexact terms depend on their order. */
static bool average_is_inexact(const struct pattern *pattern)
{
    return pattern->op == OP_AVG && (pattern->ranks & (pattern->ranks - 1));
}

struct pattern pattern_create(enum datatype type, enum redop op, int64_t ranks)
{
    struct pattern pattern = {.type = type, .op = op, .ranks = ranks, .window = ranks};
    if (picks_one(&pattern) || (is_real(&pattern) && average_is_inexact(&pattern)))
        pattern.window = 1;
    else if (is_real(&pattern))
        pattern.window = MIN(ranks, op == OP_PROD ? PRODUCT_WINDOW : exact_range(&pattern) / 2 - 1);
    /* The period must be long enough for every rank to contribute, and short enough to compute the results quickly. */
    pattern.period = pattern.window * USUAL_PERIOD < ranks ? LONG_PERIOD
                     : pattern.window > 2048               ? SHORT_PERIOD
                                                           : USUAL_PERIOD;
    return pattern;
}

/* The window is the set of ranks that contribute to one element. It moves by its own width with each element, so every
 * rank soon contributes. */
static int64_t window_member(const struct pattern *pattern, int64_t index, int64_t place)
{
    return (index * pattern->window + place) % pattern->ranks;
}

static bool in_window(const struct pattern *pattern, int64_t rank, int64_t index)
{
    return (rank - window_member(pattern, index, 0) + pattern->ranks) % pattern->ranks < pattern->window;
}

/* Terms are odd, so that a lost or doubled term changes a sum. Factors are never 1, so that the same holds for a
 * product. */
static uint64_t integer_term(const struct pattern *pattern, int64_t rank, int64_t index)
{
    return hash(rank, index) | (pattern->op == OP_PROD ? 3 : 1);
}

/* Terms are small whole numbers of one sign, times a power of two that changes along the buffer. Their sum is exact
 * even with one term doubled, so a wrong sum can't be rounded to the right value. */
static double real_term(const struct pattern *pattern, int64_t rank, int64_t index)
{
    uint64_t largest = average_is_inexact(pattern) ? 1 : (uint64_t)(exact_range(pattern) / (pattern->window + 1));
    uint64_t shared = pattern_noise(index);
    return ldexp((double)(1 + hash(rank, index) % largest), (int)(shared % 3)) * (shared >> 63 ? -1 : 1);
}

/* Every factor is negative, so a lost or doubled factor flips the sign. Ranks outside the window give -1. */
static double real_factor(const struct pattern *pattern, int64_t rank, int64_t index)
{
    uint64_t bits = hash(rank, index);
    double fraction = rank == window_member(pattern, index, 0) ? (double)(bits >> 62) / 4 : 0;
    return -ldexp(1 + fraction, (int)(bits % 3) - 1);
}

/* For max and min, the one rank in the window has the winning value. The values lie on both sides of zero, so that a
 * signed type that is treated as unsigned is detected. */
static uint64_t min_max_input(const struct pattern *pattern, int64_t rank, int64_t index)
{
    bool high = in_window(pattern, rank, index) == (pattern->op == OP_MAX);
    int width = 8 * datatype_traits[pattern->type].bytes;
    uint64_t bits = hash(rank, index), top = 1ULL << (width - 1);
    if (is_real(pattern))
        return element_of_real(pattern->type, ldexp(high ? 1 : -1, (int)(bits % 8)) * (1 + (double)(bits >> 62) / 4));
    return (bits & (top - 1)) | (high == datatype_traits[pattern->type].is_signed ? 0 : top);
}

static int multiplier(const struct pattern *pattern, int64_t rank)
{
    return pattern->op != OP_MULSUM || rank % 2 == 0 ? 1 : is_real(pattern) ? 2 : 3;
}

uint64_t pattern_scalar(const struct pattern *pattern, int64_t rank)
{
    int factor = multiplier(pattern, rank);
    return is_real(pattern) ? element_of_real(pattern->type, factor) : (uint64_t)factor;
}

uint64_t pattern_input(const struct pattern *pattern, int64_t rank, int64_t index)
{
    if (picks_one(pattern))
        return min_max_input(pattern, rank, index);
    if (!is_real(pattern))
        return integer_term(pattern, rank, index);
    if (!in_window(pattern, rank, index))
        return element_of_real(pattern->type, pattern->op == OP_PROD ? -1 : 0);
    return element_of_real(pattern->type, pattern->op == OP_PROD
                                              ? real_factor(pattern, rank, index)
                                              : real_term(pattern, rank, index) / multiplier(pattern, rank));
}

static uint64_t integer_result(const struct pattern *pattern, int64_t index)
{
    uint64_t total = pattern->op == OP_PROD;
    for (int64_t rank = 0; rank < pattern->ranks; rank++) {
        uint64_t term = integer_term(pattern, rank, index);
        total = pattern->op == OP_PROD ? total * term : total + term * (uint64_t)multiplier(pattern, rank);
    }
    return pattern->op == OP_AVG ? element_divide(pattern->type, total, pattern->ranks) : total;
}

uint64_t pattern_result(const struct pattern *pattern, int64_t index)
{
    enum datatype type = pattern->type;
    if (picks_one(pattern))
        return min_max_input(pattern, window_member(pattern, index, 0), index);
    if (!is_real(pattern))
        return integer_result(pattern, index);
    bool product = pattern->op == OP_PROD;
    double factor = pattern->op == OP_AVG ? element_as_real(type, element_average_factor(type, pattern->ranks)) : 1;
    double total = !product ? 0 : (pattern->ranks - pattern->window) % 2 ? -1 : 1;
    for (int64_t place = 0; place < pattern->window; place++) {
        int64_t rank = window_member(pattern, index, place);
        total = product ? total * real_factor(pattern, rank, index) : total + real_term(pattern, rank, index) * factor;
    }
    return element_of_real(type, total);
}
