#include "base/suggest.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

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

static bool is_near(const char *typed, const char *name)
{
    enum { SHORTEST = 3, ONE_TYPO = 3, CHARACTERS_PER_TYPO = 6 };
    size_t length = strlen(typed), distance = edit_distance(typed, name);
    if (length < SHORTEST)
        return length && distance <= 1;
    /* One typo is allowed in up to 7 characters, two in up to 13, and so on. */
    return distance <= ONE_TYPO * (1 + (length - 2) / CHARACTERS_PER_TYPO) || strcasestr(name, typed);
}

const char *near_miss(const char *const *names, const char *typed)
{
    const char *best = NULL;
    for (; *names; names++)
        if (is_near(typed, *names) && (!best || edit_distance(typed, *names) < edit_distance(typed, best)))
            best = *names;
    return best;
}

char *suggest_name(const char *const *names, const char *typed)
{
    AUTO_TEXT all = {0};
    for (size_t i = 0; names[i]; i++)
        text_add_item(&all, ", ", "%s", names[i]);
    const char *near = near_miss(names, typed);
    return near ? xformat("did you mean '%s'? The choices are %s", near, text_string(&all))
                : xformat("the choices are %s", text_string(&all));
}
