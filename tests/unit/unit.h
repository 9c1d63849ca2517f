/* Includes cmocka and the headers that it needs first, and adds an assertion for floating-point numbers. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define assert_near(found, wanted, slack)                                          \
    do {                                                                           \
        double found_value = (found), wanted_value = (wanted);                     \
        if (!(fabs(found_value - wanted_value) <= (slack)))                        \
            fail_msg("%s is %.10g, not %.10g", #found, found_value, wanted_value); \
    } while (0)
