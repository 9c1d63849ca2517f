#include "backend/host/reduce.h"

#include <string.h>

#include "model/float16.h"

static bool is_real(const struct call *call)
{
    return datatype_traits[call->type].exponent_bits > 0;
}

bool reduce_scales(const struct call *call)
{
    return call->op == OP_MULSUM || (call->op == OP_AVG && is_real(call));
}

/* An element depends only on those at its own index, which lets the compiler use vectors although the buffers may be
 * the same. */
#define EACH_ELEMENT(stored, worked, load, store, second, value) \
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++)      \
    {                                                            \
        worked x = load(((const stored *)a)[i]);                 \
        worked y = load(second);                                 \
        ((stored *)to)[i] = (stored)store(value);                \
    }

/* Integers are summed and multiplied as unsigned, which wraps as the GPU does. */
#define DEFINE_KERNEL(name, stored, ordered, wrapping, load, store)                        \
    static void name(enum redop op, char *to, const char *a, const char *b, int64_t count) \
    {                                                                                      \
        const stored *others = (const stored *)b;                                          \
        stored factor = op == SCALE ? *others : 0;                                         \
        if (op == SCALE)                                                                   \
            EACH_ELEMENT(stored, wrapping, (wrapping)load, store, factor, x *y)            \
        else if (op == OP_PROD)                                                            \
            EACH_ELEMENT(stored, wrapping, (wrapping)load, store, others[i], x *y)         \
        else if (op == OP_MAX)                                                             \
            EACH_ELEMENT(stored, ordered, (ordered)load, store, others[i], x > y ? x : y)  \
        else if (op == OP_MIN)                                                             \
            EACH_ELEMENT(stored, ordered, (ordered)load, store, others[i], x < y ? x : y)  \
        else                                                                               \
            EACH_ELEMENT(stored, wrapping, (wrapping)load, store, others[i], x + y)        \
    }

/* Multiplies every element by the one that `b` points to. */
#define SCALE OP_ALL

#define DEFINE_NATIVE(name, ordered, wrapping) DEFINE_KERNEL(name, wrapping, ordered, wrapping, , )
#define DEFINE_SMALL_FLOAT(name, stored, exponent_bits, fraction_bits)  \
    static inline float name##_load(stored bits)                        \
    {                                                                   \
        return small_float_decode(bits, exponent_bits, fraction_bits);  \
    }                                                                   \
    static inline uint32_t name##_store(float value)                    \
    {                                                                   \
        return small_float_encode(value, exponent_bits, fraction_bits); \
    }                                                                   \
    DEFINE_KERNEL(name, stored, float, float, name##_load, name##_store)

/* NOLINTBEGIN(bugprone-branch-clone): the check does not look inside a loop under a pragma */
DEFINE_NATIVE(on_int8, int8_t, uint8_t)
DEFINE_NATIVE(on_uint8, uint8_t, uint8_t)
DEFINE_NATIVE(on_int32, int32_t, uint32_t)
DEFINE_NATIVE(on_uint32, uint32_t, uint32_t)
DEFINE_NATIVE(on_int64, int64_t, uint64_t)
DEFINE_NATIVE(on_uint64, uint64_t, uint64_t)
DEFINE_NATIVE(on_float, float, float)
DEFINE_NATIVE(on_double, double, double)
DEFINE_SMALL_FLOAT(on_half, uint16_t, 5, 10)
DEFINE_SMALL_FLOAT(on_bfloat16, uint16_t, 8, 7)
DEFINE_SMALL_FLOAT(on_f8e4m3, uint8_t, 4, 3)
DEFINE_SMALL_FLOAT(on_f8e5m2, uint8_t, 5, 2)
/* NOLINTEND(bugprone-branch-clone) */

static void (*const kernels[TYPE_ALL])(enum redop, char *, const char *, const char *,
                                       int64_t) = {on_int8, on_uint8, on_int32,  on_uint32,   on_int64,  on_uint64,
                                                   on_half, on_float, on_double, on_bfloat16, on_f8e4m3, on_f8e5m2};

void reduce_prepare(const struct call *call, char *to, const char *input, int64_t count)
{
    if (reduce_scales(call)) {
        uint64_t factor = call->op == OP_AVG ? element_average_factor(call->type, call->rank->peers) : call->scalar;
        kernels[call->type](SCALE, to, input, (const char *)&factor, count);
    } else if (to != input) {
        memcpy(to, input, (size_t)(count * datatype_traits[call->type].bytes));
    }
}

void reduce_combine(const struct call *call, char *to, const char *a, const char *b, int64_t count)
{
    kernels[call->type](call->op, to, a, b, count);
}

void reduce_finish(const struct call *call, char *result, int64_t count)
{
    enum datatype type = call->type;
    if (call->op == OP_AVG && !is_real(call))
        for (int64_t i = 0; i < count; i++)
            element_store(type, result, i, element_divide(type, element_load(type, result, i), call->rank->peers));
}
