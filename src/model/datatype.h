/* Element types and reduction operations, in NCCL's order and under the names that nccl-tests gives them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum datatype {
    TYPE_INT8,
    TYPE_UINT8,
    TYPE_INT32,
    TYPE_UINT32,
    TYPE_INT64,
    TYPE_UINT64,
    TYPE_HALF,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_BFLOAT16,
    TYPE_F8E4M3,
    TYPE_F8E5M2,
    TYPE_ALL /* also their number */
};

enum redop { OP_SUM, OP_PROD, OP_MAX, OP_MIN, OP_AVG, OP_MULSUM, OP_ALL };

/* Both end with "all". */
extern const char *const datatype_names[];
extern const char *const redop_names[];

struct datatype_traits {
    int bytes;
    bool is_signed;
    int exponent_bits; /* 0 for an integer */
    int fraction_bits;
};

extern const struct datatype_traits datatype_traits[TYPE_ALL];

/* An element is passed as its bits, in the low end of a uint64_t. */
uint64_t element_load(enum datatype type, const void *elements, int64_t index);
void element_store(enum datatype type, void *elements, int64_t index, uint64_t bits);
int64_t element_as_signed(enum datatype type, uint64_t bits);
/* These two are for floating-point types. Encoding rounds to the nearest value, and ties to even. Types narrower than
 * float saturate, and have no infinity or NaN here, because no checked value comes near either. */
double element_as_real(enum datatype type, uint64_t bits);
uint64_t element_of_real(enum datatype type, double value);

/* NCCL's average. Floating-point inputs are each multiplied by element_average_factor and then summed. Integers are
 * summed, wrapping, and the sum is then divided. */
uint64_t element_average_factor(enum datatype type, int64_t ranks);
uint64_t element_divide(enum datatype type, uint64_t sum, int64_t ranks);
