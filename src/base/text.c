#include "base/text.h"

#include <ctype.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *reserve(struct text *text, size_t more)
{
    if (!text->data || text->length + more >= text->capacity) {
        text->capacity = (text->length + more) * 2 + 32;
        text->data = xrealloc(text->data, text->capacity);
    }
    return text->data + text->length;
}

__attribute__((format(printf, 2, 0))) static void add_formatted(struct text *text, const char *format, va_list list)
{
    char *formatted = NULL;
    int length = vasprintf(&formatted, format, list);
    if (length < 0)
        return;
    text_add_bytes(text, formatted, (size_t)length);
    free(formatted);
}

void text_add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_formatted(text, format, arguments);
    va_end(arguments);
}

void text_add_bytes(struct text *text, const char *bytes, size_t length)
{
    char *end = reserve(text, length);
    memcpy(end, bytes, length);
    end[length] = '\0';
    text->length += length;
}

void text_add_item(struct text *text, const char *separator, const char *format, ...)
{
    if (text->length)
        text_add(text, "%s", separator);
    va_list arguments;
    va_start(arguments, format);
    add_formatted(text, format, arguments);
    va_end(arguments);
}

/* The length of the printable character at `bytes`, or 0 if it is a control character or not UTF-8. */
static size_t printable_length(const char *bytes)
{
    unsigned char first = (unsigned char)bytes[0];
    if (first < 0x80)
        return first >= 0x20 && first != 0x7f;
    size_t length = strnlen(bytes, first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4);
    json_auto_t *valid = json_stringn(bytes, length); /* jansson accepts only valid UTF-8 */
    bool is_control = first == 0xc2 && (unsigned char)bytes[1] < 0xa0;
    bool ends_line = starts_with(bytes, "\u2028") || starts_with(bytes, "\u2029"); /* these end a comment in YAML */
    return valid && !is_control && !ends_line ? length : 0;
}

void text_add_plain(struct text *text, const char *untrusted)
{
    while (*untrusted) {
        size_t length = printable_length(untrusted);
        if (length)
            text_add_bytes(text, untrusted, length);
        else
            text_add_bytes(text, isspace((unsigned char)*untrusted) ? " " : "?", 1);
        untrusted += MAX(length, 1);
    }
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

char *text_take(struct text *text)
{
    char *string = text->data ? text->data : xstrdup("");
    *text = (struct text){0};
    return string;
}

void text_truncate(struct text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->data[length] = '\0';
    }
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

bool streq(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool contains_any(const char *text, const char *const *pieces)
{
    while (*pieces && !strstr(text, *pieces))
        pieces++;
    return *pieces;
}

const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

void split(const char *text, const char *separators, string_list *pieces)
{
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t length = strcspn(text, separators);
        *PUSH(pieces) = xstrndup(text, length);
        text += length;
    }
}

int name_index(const char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++)
        if (streq(names[i], name))
            return i;
    return -1;
}

void text_add_wrapped(struct text *text, const char *untrusted, int column, int indent, int width)
{
    AUTO_TEXT plain = {0};
    text_add_plain(&plain, untrusted);
    const char *rest = text_string(&plain);
    for (int room = width - column; width && (int)strlen(rest) > room; room = width - indent) {
        /* A command between backquotes is never broken, so that it can be pasted. */
        const char *space = NULL;
        bool quoted = false;
        for (const char *at = rest; *at && (!space || at - rest <= room); at++) {
            quoted ^= *at == '`' && (quoted || strchr(at + 1, '`'));
            space = *at == ' ' && !quoted ? at : space;
        }
        if (!space)
            break;
        text_add(text, "%.*s\n%*s", (int)(space - rest), rest, indent, "");
        rest = space + 1;
    }
    text_add(text, "%s\n", rest);
}

bool names_match(const char *a, const char *b)
{
    for (; *a && *b; a++, b++)
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b) && !(strchr("-_", *a) && strchr("-_", *b)))
            return false;
    return !*a && !*b;
}
