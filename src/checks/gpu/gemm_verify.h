/* Makes the inputs of a matrix multiplication (GEMM) on the host, and checks its result without repeating it.
 *
 * Matrices are square and in column order. The result is transpose(A) * B. */
#pragma once

#include <stddef.h>

#include "model/datatype.h"

enum operand { OPERAND_A, OPERAND_B };

/* Fills a matrix with integers from -16 to 15. Up to a side of 65,536, every sum of their products is exact in FP32, in
 * any order. */
void gemm_fill_integers(enum datatype type, enum operand operand, int64_t side, void *elements);
/* Whether `result` is correct for the matrices of gemm_fill_integers. It always detects one wrong element. */
bool gemm_result_is_correct(const float *result, int64_t side);
/* Fills a matrix with normally distributed numbers, like a model's weights. A GPU draws far less power on simple
 * numbers. */
void gemm_fill_random(enum datatype type, enum operand operand, int64_t side, void *elements);
/* A checksum that changes whenever one word of 8 bytes changes. */
uint64_t gemm_digest(const void *result, size_t bytes);
