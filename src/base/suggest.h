/* "Did you mean": finds the name that a user probably meant to type. Each list of names ends with NULL. */
#pragma once

#include <stddef.h>

/* A missing character costs 1, an extra one 2 and a wrong one 3. Letter case, and - in place of _, cost nothing. */
size_t edit_distance(const char *typed, const char *name);
/* The nearest name of which `typed` is a misspelling or a part. NULL if no name is that near. */
const char *near_miss(const char *const *names, const char *typed);
/* "did you mean 'x'? The choices are x, y, z", or without a near miss "the choices are x, y, z". The caller frees it.
 */
char *suggest_name(const char *const *names, const char *typed);
