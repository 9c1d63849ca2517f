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
    /* Long enough that every rank takes part, and short enough that the results are soon worked out. */
    pattern.period = pattern.window * USUAL_PERIOD < ranks ? LONG_PERIOD
                     : pattern.window > 2048               ? SHORT_PERIOD
                                                           : USUAL_PERIOD;
    return pattern;
}

/* The window moves on by its own width with each element, so every rank soon has its turn. */
static int64_t window_member(const struct pattern *pattern, int64_t index, int64_t place)
{
    return (index * pattern->window + place) % pattern->ranks;
}

static bool in_window(const struct pattern *pattern, int64_t rank, int64_t index)
{
    return (rank - window_member(pattern, index, 0) + pattern->ranks) % pattern->ranks < pattern->window;
}

/* Odd, so that leaving one out or taking it twice changes a sum; and never 1, for the same in a product. */
static uint64_t integer_term(const struct pattern *pattern, int64_t rank, int64_t index)
{
    return hash(rank, index) | (pattern->op == OP_PROD ? 3 : 1);
}

/* Small whole numbers of one sign, times a power of two that changes along the buffer. Even with one term doubled
 * their sum is exact, so it can't round back to the right value. */
static double real_term(const struct pattern *pattern, int64_t rank, int64_t index)
{
    uint64_t largest = average_is_inexact(pattern) ? 1 : (uint64_t)(exact_range(pattern) / (pattern->window + 1));
    uint64_t shared = pattern_noise(index);
    return ldexp((double)(1 + hash(rank, index) % largest), (int)(shared % 3)) * (shared >> 63 ? -1 : 1);
}

/* Every factor is negative, so a lost or doubled one flips the sign. Only the window's differ from -1. */
static double real_factor(const struct pattern *pattern, int64_t rank, int64_t index)
{
    uint64_t bits = hash(rank, index);
    double fraction = rank == window_member(pattern, index, 0) ? (double)(bits >> 62) / 4 : 0;
    return -ldexp(1 + fraction, (int)(bits % 3) - 1);
}

/* For max and min: the window's one rank beats all the others. They span zero, to show a wrong signedness. */
static uint64_t contender(const struct pattern *pattern, int64_t rank, int64_t index)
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
        return contender(pattern, rank, index);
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
        return contender(pattern, window_member(pattern, index, 0), index);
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
