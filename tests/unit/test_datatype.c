/* Converting and averaging the element types. */
#include "base/memory.h"
#include "model/datatype.h"
#include "unit.h"

/* From IEEE 754 and the OCP's specification of 8-bit floating point. */
static const struct {
    enum datatype type;
    uint64_t one, largest;
    double largest_value, least_value;
} formats[] = {{TYPE_HALF, 0x3c00, 0x7bff, 65504, 0x1p-24},
               {TYPE_BFLOAT16, 0x3f80, 0x7f7f, 0x1.fep127, 0x1p-133},
               {TYPE_F8E4M3, 0x38, 0x7e, 448, 0x1p-9},
               {TYPE_F8E5M2, 0x3c, 0x7b, 57344, 0x1p-16}};

static void small_float_types_have_their_published_values(void **state)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        assert_near(element_as_real(formats[i].type, formats[i].one), 1, 0);
        assert_near(element_as_real(formats[i].type, formats[i].largest), formats[i].largest_value, 0);
        assert_near(element_as_real(formats[i].type, 1), formats[i].least_value, 0);
        assert_int_equal(element_of_real(formats[i].type, formats[i].largest_value * 4), formats[i].largest);
    }
}

static void every_value_survives_and_every_tie_goes_to_even(void **state)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        enum datatype type = formats[i].type;
        uint64_t sign = 1ULL << (8 * datatype_traits[type].bytes - 1);
        for (uint64_t bits = 0; bits < formats[i].largest; bits++) {
            double value = element_as_real(type, bits), step = element_as_real(type, bits + 1) - value;
            assert_true(step > 0);
            assert_int_equal(element_of_real(type, value), bits);
            assert_int_equal(element_of_real(type, -value), bits | sign);
            assert_int_equal(element_of_real(type, value + step * 0.25), bits);
            assert_int_equal(element_of_real(type, value + step * 0.5), bits + bits % 2);
            assert_int_equal(element_of_real(type, value + step * 0.75), bits + 1);
        }
    }
}

static void an_integer_average_wraps_and_then_rounds_towards_zero(void **state)
{
    assert_int_equal(element_divide(TYPE_INT8, 0xf9, 2), 0xfd); /* -7 / 2 */
    assert_int_equal(element_divide(TYPE_UINT8, 0x1f9, 2), 124);
    assert_int_equal(element_divide(TYPE_INT64, (uint64_t)-9, 4), (uint64_t)-2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_float_types_have_their_published_values),
        cmocka_unit_test(every_value_survives_and_every_tie_goes_to_even),
        cmocka_unit_test(an_integer_average_wraps_and_then_rounds_towards_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
