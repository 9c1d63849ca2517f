/* Shell completion, for the scripts in packaging/. Each line of the answer is one of these:
 * - a word, optionally followed by a tab and its description;
 * - :files, :folders or :hosts, which the shell lists by itself. */
#pragma once

#include "base/text.h"

/* `shakedown complete COMMAND WORD...` calls COMMAND with this flag, followed by the words. */
#define COMPLETE_FLAG "--complete"

/* Adds `word` if it starts with `typed`. `meaning` may be NULL. */
void complete_offer(const char *typed, const char *word, const char *meaning, struct text *out);
/* `words` follow the command's name, and the last is the one being typed. `about` starts with the command's usage. */
void complete_command_line(int command, const char *about, int count, char **words, struct text *out);
