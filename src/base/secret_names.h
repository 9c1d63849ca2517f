/* Tells whether a name marks its value as a secret, and whether a value looks like a generated key. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum name_kind {
    NAME_ORDINARY,
    NAME_AMBIGUOUS, /* such as `key` or `sig`: the value is a secret only if it looks like one */
    NAME_TOKEN,
    NAME_PASSWORD, /* a person chose the value, so it may be a number or several words */
    NAME_COOKIE,   /* the value is a list with spaces in it */
};

/* Classifies the name of a variable, flag, header or key, in any letter case and with any separators. */
enum name_kind name_kind(const char *name, size_t length);
/* Whether the text has a run of at least `least` letters and digits that is too irregular to be words or a number. */
bool looks_random(const char *text, size_t length, size_t least);
/* Whether it starts as the path of a file does. A key in base64 may start with a slash too. */
bool looks_like_path(const char *text);
