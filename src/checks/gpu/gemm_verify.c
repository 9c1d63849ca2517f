#include "checks/gpu/gemm_verify.h"

#include <math.h>

#include "base/memory.h"
#include "sweep/worker/pattern.h"

/* One random word picks four elements from a table. */
enum { PICKS = 4, PICK_BITS = 16, TABLE_SIZE = 4096, INTEGER_COUNT = 32 };

static uint64_t picks_at(enum operand operand, int64_t index)
{
    return pattern_noise(2 * (index / PICKS) + (int64_t)operand);
}

static int64_t small_integer(uint64_t pick)
{
    return (int64_t)(pick % INTEGER_COUNT) - INTEGER_COUNT / 2;
}

static void fill(enum datatype type, enum operand operand, int64_t side, const uint32_t *table, void *elements)
{
    bool wide = datatype_traits[type].bytes == sizeof(uint32_t);
    for (int64_t first = 0; first < side * side; first += PICKS) {
        uint64_t picks = picks_at(operand, first);
        for (int64_t i = first; i < first + PICKS; i++, picks >>= PICK_BITS) {
            if (wide)
                ((uint32_t *)elements)[i] = table[picks % TABLE_SIZE];
            else
                ((uint16_t *)elements)[i] = (uint16_t)table[picks % TABLE_SIZE];
        }
    }
}

void gemm_fill_integers(enum datatype type, enum operand operand, int64_t side, void *elements)
{
    uint32_t table[TABLE_SIZE];
    for (uint64_t i = 0; i < TABLE_SIZE; i++)
        table[i] =
            i < INTEGER_COUNT ? (uint32_t)element_of_real(type, (double)small_integer(i)) : table[i % INTEGER_COUNT];
    fill(type, operand, side, table, elements);
}

void gemm_fill_random(enum datatype type, enum operand operand, int64_t side, void *elements)
{
    uint32_t table[TABLE_SIZE];
    /* The sum of four uniform numbers is close enough to a normal distribution. The scale gives it a variance of 1. */
    for (int64_t i = 0; i < TABLE_SIZE; i++) {
        double sum = 0;
        for (uint64_t noise = pattern_noise(i), pick = 0; pick < PICKS; pick++, noise >>= PICK_BITS)
            sum += ((double)(uint16_t)noise + 0.5) / 65536 - 0.5;
        table[i] = (uint32_t)element_of_real(type, sum * sqrt(3));
    }
    fill(type, operand, side, table, elements);
}

/* A weight is odd, so that an error times a weight is never 0 modulo 2^64. */
static uint64_t weight_of(enum operand operand, int64_t column)
{
    return pattern_noise(((int64_t)1 << 40) + 2 * column + (int64_t)operand) | 1;
}

/* The sum of the operand's columns, each times its weight. */
static uint64_t *weigh_columns(enum operand operand, int64_t side)
{
    uint64_t *sums = xcalloc((size_t)side, sizeof *sums);
    for (int64_t column = 0; column < side; column++) {
        uint64_t weight = weight_of(operand, column);
        for (int64_t first = 0; first < side; first += PICKS) {
            uint64_t picks = picks_at(operand, column * side + first);
            for (int64_t row = first; row < first + PICKS; row++, picks >>= PICK_BITS)
                sums[row] += weight * (uint64_t)small_integer(picks);
        }
    }
    return sums;
}

/* Freivalds' check: for any weights u and v, u'(A'B)v is (Au)'(Bv). */
bool gemm_result_is_correct(const float *result, int64_t side)
{
    AUTO_FREE uint64_t *of_a = weigh_columns(OPERAND_A, side), *of_b = weigh_columns(OPERAND_B, side);
    AUTO_FREE uint64_t *row_weights = xcalloc((size_t)side, sizeof *row_weights);
    uint64_t expected = 0, found = 0;
    for (int64_t i = 0; i < side; i++) {
        expected += of_a[i] * of_b[i];
        row_weights[i] = weight_of(OPERAND_A, i);
    }
    for (int64_t column = 0; column < side; column++) {
        uint64_t sum = 0;
        for (int64_t row = 0; row < side; row++) {
            float element = result[column * side + row];
            if (!(fabsf(element) <= 0x1p24F) || (float)(int32_t)element != element)
                return false;
            sum += row_weights[row] * (uint64_t)(int32_t)element;
        }
        found += sum * weight_of(OPERAND_B, column);
    }
    return found == expected;
}

/* Each step is a bijection of its lane. The rotation keeps two flips of the top bit from cancelling. */
uint64_t gemm_digest(const void *result, size_t bytes)
{
    enum { LANES = 4 };
    const uint64_t *words = result;
    uint64_t lanes[LANES] = {0}, digest = 0;
    for (size_t i = 0; i < bytes / sizeof *words; i += LANES) {
        for (size_t lane = 0; lane < LANES; lane++) {
            uint64_t mixed = (lanes[lane] ^ words[i + lane]) * 0x9e3779b97f4a7c15;
            lanes[lane] = mixed << 29 | mixed >> 35;
        }
    }
    for (size_t lane = 0; lane < LANES; lane++)
        digest = digest * 3 + lanes[lane];
    return digest;
}
