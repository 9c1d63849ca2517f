/* The host's part in multiplying matrices: their elements, and checking a product without multiplying them again.
 *
 * Matrices are square, in columns, and the product is that of A transposed and B. */
#pragma once

#include <stddef.h>

#include "model/datatype.h"

enum operand { OPERAND_A, OPERAND_B };

/* Whole numbers from -16 to 15. Up to a side of 65,536, every sum of their products is exact in FP32, in any order. */
void product_fill_whole(enum datatype type, enum operand operand, int64_t side, void *elements);
/* Whether it is the product of those two. One wrong element always shows. */
bool product_is_right(const float *product, int64_t side);
/* Normally distributed, like a model's weights. A GPU draws far less power on simple numbers. */
void product_fill_random(enum datatype type, enum operand operand, int64_t side, void *elements);
/* A change in any one word of 8 bytes changes it. */
uint64_t product_digest(const void *product, size_t bytes);
