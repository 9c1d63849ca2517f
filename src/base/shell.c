#include "base/shell.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void shell_add_word(struct text *text, const char *word)
{
    bool plain = *word;
    for (const char *c = word; *c; c++)
        plain = plain && (isalnum((unsigned char)*c) || strchr("_-+./:,@", *c) || (*c == '=' && *word == '-'));
    text_add_item(text, " ", "%s", plain ? word : "'");
    if (plain)
        return;
    /* csh, which ssh may hand this to, expands ! even between single quotes. */
    for (const char *c = word; *c; c++)
        text_add(text, *c == '\'' || *c == '!' ? "'\\%c'" : "%c", *c);
    text_add(text, "'");
}

bool shell_split(const char *line, string_list *words, struct error *err)
{
    for (const char *c = line + strspn(line, " \t\n"); *c; c += strspn(c, " \t\n")) {
        AUTO_TEXT word = {0};
        char quote = '\0';
        for (; *c && (quote || !strchr(" \t\n", *c)); c++) {
            if (*c == '\\' && c[1] && (!quote || (quote == '"' && strchr("\"\\$`", c[1]))))
                text_add_bytes(&word, ++c, 1);
            else if (*c == quote)
                quote = '\0';
            else if (!quote && (*c == '\'' || *c == '"'))
                quote = *c;
            else
                text_add_bytes(&word, c, 1);
        }
        if (quote)
            return FAIL(err, "the quote %c is never closed", quote);
        strings_add(words, text_string(&word));
    }
    return true;
}

void words_add(string_list *words, ...)
{
    va_list arguments;
    va_start(arguments, words);
    for (const char *word; (word = va_arg(arguments, const char *));)
        strings_add(words, word);
    va_end(arguments);
}

void words_add_option(string_list *words, const char *name, const char *value)
{
    if (value)
        *PUSH(words) = xformat("%s=%s", name, value);
}

bool program_exists(const char *name)
{
    AUTO(strings_free) string_list folders = {0};
    const char *path = getenv("PATH");
    split(path ? path : "/usr/bin:/bin", ":", &folders);
    EACH (folder, &folders) {
        AUTO_FREE char *file = xformat("%s/%s", *folder, name);
        if (access(strchr(name, '/') ? name : file, X_OK) == 0)
            return true;
    }
    return false;
}
