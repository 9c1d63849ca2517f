/* Environment variables, kept as a list of NAME=VALUE strings. */
#pragma once

#include "base/memory.h"

/* The value of NAME in a list of NAME=VALUE, or NULL. */
const char *variable_get(const string_list *variables, const char *name);
void variable_set(string_list *variables, const char *name, const char *value);
void variable_unset(string_list *variables, const char *name);
