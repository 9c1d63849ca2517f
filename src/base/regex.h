/* Regular expressions, with PCRE2. A regex stores its last match, so only one thread may use it. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

struct regex;

/* Returns NULL and an error for an invalid pattern. */
struct regex *regex_create(const char *pattern, struct error *err);
/* For a pattern that is known to be valid. It aborts otherwise. */
struct regex *regex_create_or_abort(const char *pattern) __attribute__((returns_nonnull));
void regex_destroy(struct regex *regex);

/* Searches `subject`, which must stay valid while the functions below read the match. */
bool regex_find(struct regex *regex, const char *subject);
/* The same, starting at offset `from` in a subject of the given length. */
bool regex_find_from(struct regex *regex, const char *subject, size_t length, size_t from);
/* Where a group (0 is the whole match) starts and ends in the subject; NULL if it took no part. */
const char *regex_start(const struct regex *regex, unsigned group);
const char *regex_end(const struct regex *regex, unsigned group);
/* A copy of a group, or NULL. */
char *regex_text(const struct regex *regex, unsigned group);
/* The number in a group, or -1. A number above 2^53 gives -1 too, so that sums can't overflow. */
int64_t regex_int(const struct regex *regex, unsigned group);
/* A copy of the group with that name, or NULL. Several groups may have the same name. */
char *regex_named(const struct regex *regex, const char *name);
/* Compiles and searches in one call. False for an invalid pattern or a NULL subject. */
bool regex_matches(const char *pattern, const char *subject);
