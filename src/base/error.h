/* Why a call failed, as a sentence for the user. A function that can fail returns false and fills one of these. */
#pragma once

#include <stdbool.h>

struct error {
    const char *cause; /* if the failure is a finding, its name in data/causes (a static string); else NULL */
    char message[1024];
};

void error_set(struct error *err, const char *cause, const char *format, ...) __attribute__((format(printf, 3, 4)));
void error_prefix(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Each macro is false, so `return FAIL(err, ...)` ends a function. FAIL_IN puts "context: " before an existing
 * error. */
#define FAIL(err, ...) (error_set((err), NULL, __VA_ARGS__), false)
#define FAIL_AS(err, cause, ...) (error_set((err), (cause), __VA_ARGS__), false)
#define FAIL_IN(err, ...) (error_prefix((err), __VA_ARGS__), false)
