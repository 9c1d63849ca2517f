/* Converts the 16-bit and 8-bit floating-point types to and from float. The functions have no branches, so that loops
 * over them become vector code. They saturate, and do not support infinity or NaN. */
#pragma once

#include <stdint.h>

union float_bits {
    float value;
    uint32_t bits;
};

static inline float float_of_bits(uint32_t bits)
{
    return (union float_bits){.bits = bits}.value;
}

static inline uint32_t bits_of_float(float value)
{
    return (union float_bits){.value = value}.bits;
}

/* The difference between the exponent bias of float and that of the small type, shifted to a float's exponent field. */
static inline uint32_t small_float_rebias(int exponent_bits)
{
    return (128U - (1U << (exponent_bits - 1))) << 23;
}

static inline float small_float_decode(uint32_t bits, int exponent_bits, int fraction_bits)
{
    int width = exponent_bits + fraction_bits;
    uint32_t magnitude = bits & ((1U << width) - 1), rebias = small_float_rebias(exponent_bits);
    uint32_t as_normal = (magnitude << (23 - fraction_bits)) + rebias;
    /* A subnormal is read as if it had a leading 1, which is then subtracted. */
    float subnormal = float_of_bits(as_normal + (1U << 23)) - float_of_bits(rebias + (1U << 23));
    return float_of_bits((magnitude >> fraction_bits ? as_normal : bits_of_float(subnormal)) | (bits >> width & 1)
                                                                                                   << 31);
}

/* Rounds to the nearest value, and ties to even. */
static inline uint32_t small_float_encode(float value, int exponent_bits, int fraction_bits)
{
    int dropped = 23 - fraction_bits;
    uint32_t magnitude = bits_of_float(value) & INT32_MAX, rebias = small_float_rebias(exponent_bits);
    uint32_t normal = (magnitude - rebias + (1U << (dropped - 1)) - 1 + (magnitude >> dropped & 1)) >> dropped;
    /* Adding a power of two whose last place is the least subnormal lets the CPU do the rounding. */
    uint32_t anchor = rebias + ((uint32_t)(dropped + 1) << 23);
    uint32_t subnormal = bits_of_float(float_of_bits(magnitude) + float_of_bits(anchor)) - anchor;
    /* E4M3 uses its top exponent for numbers, except for one NaN. */
    int32_t largest = exponent_bits == 4 ? 0x7e : (((1 << exponent_bits) - 1) << fraction_bits) - 1;
    int32_t rounded = (int32_t)((int32_t)magnitude < (int32_t)(rebias + (1U << 23)) ? subnormal : normal);
    return (uint32_t)(rounded < largest ? rounded : largest) |
           bits_of_float(value) >> 31 << (exponent_bits + fraction_bits);
}
