#include "model/datatype.h"

#include <string.h>

#include "model/float16.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an element is the first bytes of its 64 bits");

const char *const datatype_names[] = {"int8",  "uint8",  "int32",    "uint32", "int64",  "uint64", "half",
                                      "float", "double", "bfloat16", "f8e4m3", "f8e5m2", "all",    NULL};
const char *const redop_names[] = {"sum", "prod", "max", "min", "avg", "mulsum", "all", NULL};

const struct datatype_traits datatype_traits[TYPE_ALL] = {
    [TYPE_INT8] = {1, true, 0, 0},     [TYPE_UINT8] = {1, false, 0, 0}, [TYPE_INT32] = {4, true, 0, 0},
    [TYPE_UINT32] = {4, false, 0, 0},  [TYPE_INT64] = {8, true, 0, 0},  [TYPE_UINT64] = {8, false, 0, 0},
    [TYPE_HALF] = {2, true, 5, 10},    [TYPE_FLOAT] = {4, true, 8, 23}, [TYPE_DOUBLE] = {8, true, 11, 52},
    [TYPE_BFLOAT16] = {2, true, 8, 7}, [TYPE_F8E4M3] = {1, true, 4, 3}, [TYPE_F8E5M2] = {1, true, 5, 2},
};

uint64_t element_load(enum datatype type, const void *elements, int64_t index)
{
    uint64_t bits = 0;
    int bytes = datatype_traits[type].bytes;
    memcpy(&bits, (const char *)elements + index * bytes, (size_t)bytes);
    return bits;
}

void element_store(enum datatype type, void *elements, int64_t index, uint64_t bits)
{
    int bytes = datatype_traits[type].bytes;
    memcpy((char *)elements + index * bytes, &bits, (size_t)bytes);
}

int64_t element_as_signed(enum datatype type, uint64_t bits)
{
    int unused = 64 - 8 * datatype_traits[type].bytes;
    return (int64_t)(bits << unused) >> unused;
}

union wide_real {
    uint64_t bits;
    float single;
    double twice;
};

double element_as_real(enum datatype type, uint64_t bits)
{
    union wide_real wide = {.bits = bits};
    if (type == TYPE_FLOAT || type == TYPE_DOUBLE)
        return type == TYPE_FLOAT ? wide.single : wide.twice;
    return small_float_decode((uint32_t)bits, datatype_traits[type].exponent_bits, datatype_traits[type].fraction_bits);
}

uint64_t element_of_real(enum datatype type, double value)
{
    union wide_real wide = {0};
    if (type == TYPE_FLOAT) {
        wide.single = (float)value;
        return wide.bits & UINT32_MAX;
    }
    if (type == TYPE_DOUBLE)
        return (union wide_real){.twice = value}.bits;
    return small_float_encode((float)value, datatype_traits[type].exponent_bits, datatype_traits[type].fraction_bits);
}

uint64_t element_average_factor(enum datatype type, int64_t ranks)
{
    double factor = 1 / (double)ranks;
    return element_of_real(type, type == TYPE_DOUBLE ? factor : (float)factor);
}

uint64_t element_divide(enum datatype type, uint64_t sum, int64_t ranks)
{
    int unused = 64 - 8 * datatype_traits[type].bytes;
    if (datatype_traits[type].is_signed)
        return (uint64_t)(element_as_signed(type, sum) / ranks) << unused >> unused;
    return (sum << unused >> unused) / (uint64_t)ranks;
}
