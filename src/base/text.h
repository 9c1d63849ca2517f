/* A growable string, and small questions about strings. */
#pragma once

#include "base/memory.h"

/* All zeroes is the empty text. */
struct text {
    char *data;
    size_t length;
    size_t capacity;
};

#define AUTO_TEXT AUTO(text_free) struct text

void text_add(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_add_bytes(struct text *text, const char *bytes, size_t length);
/* Like text_add, after `separator` unless the text is empty. */
void text_add_item(struct text *text, const char *separator, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Letter case is free, and - and _ are alike. */
bool loosely_same(const char *a, const char *b);
/* Appends foreign text as valid UTF-8 on one line, with nothing that a terminal would act on. */
void text_add_plain(struct text *text, const char *foreign);
/* Ends the line that is `column` wide so far with such text, wrapped under `indent`. A `width` of 0 wraps nothing. */
void text_add_wrapped(struct text *text, const char *foreign, int column, int indent, int width);
/* Never NULL. */
const char *text_string(const struct text *text) __attribute__((returns_nonnull));
/* Hands the string to the caller and leaves the text empty. */
char *text_take(struct text *text);
void text_truncate(struct text *text, size_t length);
void text_free(struct text *text);

/* False if either is NULL. */
bool streq(const char *a, const char *b);
bool starts_with(const char *text, const char *prefix);
/* `pieces` ends with NULL. */
bool contains_any(const char *text, const char *const *pieces);
const char *plural(int64_t count);
/* Appends the non-empty pieces of `text` between any of `separators`. */
void split(const char *text, const char *separators, string_list *pieces);

/* `names` ends with NULL in the three below. */
int name_index(const char *const *names, const char *name);
/* A character that is missing costs 1, one too many 2, and a wrong one 3. Case, and - for _, cost nothing. */
size_t edit_distance(const char *typed, const char *name);
/* The name with the fewest edits from `typed`. */
const char *nearest_name(const char *const *names, const char *typed);
/* "did you mean 'x'? The choices are x, y, z", for the caller to free. */
char *suggest_name(const char *const *names, const char *typed);
