#include "base/text.h"

#include <ctype.h>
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

/* The length of the printable character at `bytes`, or 0 if it is a control or not UTF-8. */
static size_t printable_length(const unsigned char *bytes)
{
    if (bytes[0] < 0x80)
        return bytes[0] >= 0x20 && bytes[0] != 0x7f;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    bool ends_line = code == 0x2028 || code == 0x2029; /* and so a comment in YAML */
    return code < least[length] || code > 0x10ffff || surrogate || ends_line ? 0 : length;
}

void text_add_plain(struct text *text, const char *foreign)
{
    while (*foreign) {
        size_t length = printable_length((const unsigned char *)foreign);
        if (length)
            text_add_bytes(text, foreign, length);
        else
            text_add_bytes(text, isspace((unsigned char)*foreign) ? " " : "?", 1);
        foreign += MAX(length, 1);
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

/* Edits that turn `typed` into `name`. Leaving characters out is cheap, as people shorten names. */
size_t edit_distance(const char *typed, const char *name)
{
    enum { LONGEST = 64, OMITTED = 1, OTHER = 2 };
    size_t typed_length = strnlen(typed, LONGEST), name_length = strnlen(name, LONGEST);
    size_t costs[LONGEST + 1] = {0};
    for (size_t j = 0; j <= name_length; j++)
        costs[j] = j * OMITTED;
    for (size_t i = 1; i <= typed_length; i++) {
        size_t diagonal = costs[0];
        costs[0] = i * OTHER;
        for (size_t j = 1; j <= name_length; j++) {
            bool equal = tolower((unsigned char)typed[i - 1]) == tolower((unsigned char)name[j - 1]) ||
                         (strchr("-_", typed[i - 1]) && strchr("-_", name[j - 1]));
            size_t changed = diagonal + (equal ? 0 : OTHER + OMITTED);
            size_t shifted = MIN(costs[j] + OTHER, costs[j - 1] + OMITTED);
            diagonal = costs[j];
            costs[j] = MIN(changed, shifted);
        }
    }
    return costs[name_length];
}

const char *nearest_name(const char *const *names, const char *typed)
{
    const char *best = names[0];
    for (size_t i = 0; names[i]; i++)
        if (edit_distance(typed, names[i]) < edit_distance(typed, best))
            best = names[i];
    return best;
}

char *suggest_name(const char *const *names, const char *typed)
{
    AUTO_TEXT all = {0};
    for (size_t i = 0; names[i]; i++)
        text_add_item(&all, ", ", "%s", names[i]);
    return xformat("did you mean '%s'? The choices are %s", nearest_name(names, typed), text_string(&all));
}

void text_add_wrapped(struct text *text, const char *foreign, int column, int indent, int width)
{
    AUTO_TEXT plain = {0};
    text_add_plain(&plain, foreign);
    const char *rest = text_string(&plain);
    for (int room = width - column; width && (int)strlen(rest) > room; room = width - indent) {
        /* Not within a command, which is there to be pasted. */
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

bool loosely_same(const char *a, const char *b)
{
    for (; *a && *b; a++, b++)
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b) && !(strchr("-_", *a) && strchr("-_", *b)))
            return false;
    return !*a && !*b;
}
