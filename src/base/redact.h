/* Removes secrets from text. It finds:
 * - values that a name, flag or header marks as secret;
 * - logins and signatures in URLs;
 * - tokens with a known prefix, and private keys;
 * - values that it was given before.
 * Redact a text before you shorten it. */
#pragma once

#include "base/text.h"

#define NOT_RECORDED "(not recorded)"

enum { REDACTOR_PATTERNS = 12 };

/* A zeroed redactor is ready to use, and knows no values. Only one thread may use it. */
struct redactor {
    string_list values;
    int key_lines; /* after the start of a private key: how many more texts may be lines of that key */
    struct regex *patterns[REDACTOR_PATTERNS];
};

#define AUTO_REDACTOR AUTO(redactor_free) struct redactor

/* From now on, this value is removed wherever it appears, unless it is short or a path. */
void redactor_add_value(struct redactor *redactor, const char *value);
/* Does the same for each secret that is found in `text`. */
void redactor_learn(struct redactor *redactor, const char *text);
/* A copy with NOT_RECORDED in place of each secret, for the caller to free. */
char *redact(struct redactor *redactor, const char *text) __attribute__((returns_nonnull));
/* The same with a redactor of its own, for a single text. */
char *redact_once(const char *text) __attribute__((returns_nonnull));
bool has_secret(const char *text);
void redactor_free(struct redactor *redactor);
