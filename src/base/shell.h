/* Quotes and splits the words of a command as a POSIX shell does. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Appends `word` so that a shell reads it back as that one word, after a space unless the text is empty. */
void shell_add_word(struct text *text, const char *word);
/* Appends the words of `line`. Quotes and backslashes work as in a shell; nothing is expanded. */
bool shell_split(const char *line, string_list *words, struct error *err);
/* Appends each argument, up to a NULL. */
void words_add(string_list *words, ...) __attribute__((sentinel));
/* Appends NAME=VALUE, unless the value is NULL. */
void words_add_option(string_list *words, const char *name, const char *value);
/* Whether a program of that name is on the PATH. */
bool program_exists(const char *name);
