#include "model/python_requirement.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/regex.h"
#include "base/text.h"

enum { MOST_NUMBERS = 8, FINAL = 3 };

/* After its numbers, in the order that versions sort by. */
enum { PHASE = MOST_NUMBERS, PHASE_NUMBER, POST, DEV, KEYS };

struct version {
    int64_t key[KEYS];
    size_t numbers;
    const char *build; /* "+cu128" or "", in the text */
    bool wild;         /* "2.4.*" */
};

static bool version_read(const char *text, struct version *version)
{
    struct regex *form =
        regex_literal("(?i)^v?(\\d{1,15}(?:\\.\\d{1,15}){0,7})(?:(\\.\\*)|(?:[._-]?(a|b|rc)\\.?(\\d{1,15}))?"
                      "(?:[._-]?post(\\d{1,15}))?(?:[._-]?dev(\\d{1,15}))?(\\+[\\w.-]+)?)\\z");
    bool read = regex_find(form, text);
    *version = (struct version){.build = ""};
    for (char *next = read ? (char *)regex_start(form, 1) : NULL; next && next < regex_end(form, 1); next++)
        version->key[version->numbers++] = strtoll(next, &next, 10);
    if (read) {
        const char *phase = regex_start(form, 3);
        int64_t post = regex_int(form, 5), dev = regex_int(form, 6);
        version->wild = regex_start(form, 2);
        version->key[PHASE] = phase ? MIN(tolower((unsigned char)*phase) - 'a', 2) : dev >= 0 && post < 0 ? -1 : FINAL;
        version->key[PHASE_NUMBER] = regex_int(form, 4);
        version->key[POST] = post;
        version->key[DEV] = dev < 0 ? INT64_MAX : dev;
        version->build = regex_start(form, 7) ? regex_start(form, 7) : "";
    }
    regex_destroy(form);
    return read;
}

/* By the first `keys` of them. */
static int compare(const struct version *a, const struct version *b, size_t keys)
{
    for (size_t i = 0; i < keys; i++)
        if (a->key[i] != b->key[i])
            return a->key[i] < b->key[i] ? -1 : 1;
    return 0;
}

static bool is_early(const struct version *version)
{
    return version->key[PHASE] < FINAL || version->key[DEV] < INT64_MAX;
}

static size_t operator_length(const char *clause)
{
    return clause[1] == '=' ? 2 : 1;
}

static bool meets(const struct version *found, const char *clause)
{
    struct version asked;
    version_read(clause + operator_length(clause), &asked);
    int order = compare(found, &asked, KEYS);
    bool same_release = !compare(found, &asked, MOST_NUMBERS);
    bool equal = asked.wild ? !compare(found, &asked, asked.numbers)
                            : !order && (!*asked.build || !strcasecmp(asked.build, found->build));
    switch (*clause) {
    case '=':
        return equal;
    case '!':
        return !equal;
    case '~':
        return order >= 0 && !compare(found, &asked, asked.numbers - 1);
    case '<':
        return clause[1] == '=' ? order <= 0 : order < 0 && !(same_release && is_early(found) && !is_early(&asked));
    default:
        return clause[1] == '=' ? order >= 0
                                : order > 0 && !(same_release && found->key[POST] >= 0 && asked.key[POST] < 0);
    }
}

const char *requirement_unmet(const struct requirement *requirement, const char *version)
{
    struct version found;
    bool read = version_read(version, &found) && !found.wild;
    EACH (clause, &requirement->clauses)
        if (!read || !meets(&found, *clause))
            return *clause;
    return NULL;
}

static struct requirement *requirement_of(requirement_list *requirements, const char *typed)
{
    AUTO_TEXT name = {0};
    for (const char *c = typed; *c; c++)
        if (isalnum((unsigned char)*c) || isalnum((unsigned char)c[1]))
            text_add(&name, "%c", isalnum((unsigned char)*c) ? tolower((unsigned char)*c) : '-');
    EACH (known, requirements)
        if (streq(known->name, name.data))
            return known;
    struct requirement *requirement = PUSH(requirements);
    requirement->name = text_take(&name);
    return requirement;
}

static bool add_clause(struct requirement *requirement, const char *sign, const char *text, struct error *err)
{
    struct version version;
    bool exact = *sign == '=' || *sign == '!';
    if (!version_read(text, &version) || (!exact && (version.wild || *version.build)) ||
        (*sign == '~' && version.numbers < 2))
        return FAIL(err, "%s: '%s%s' does not name versions as >=2.4, ==2.4.* and ==2.4.1+cu124 do", requirement->name,
                    sign, text);
    *PUSH(&requirement->clauses) = xformat("%s%s", sign, text);
    return true;
}

bool requirements_read(const string_list *typed, requirement_list *requirements, struct error *err)
{
    AUTO_TEXT all = {0};
    EACH (piece, typed)
        text_add_item(&all, " ", "%s", *piece);
    struct regex *token = regex_literal(
        "^(?:([A-Za-z](?:[\\w.-]*[A-Za-z0-9])?)(?=[\\s,=<>!~]|\\z)|([=!~<>]=|[<>])\\s*([^\\s,]*))[\\s,]*");
    struct requirement *current = NULL;
    bool read = true;
    requirement_of(requirements, "torch");
    for (const char *rest = text_string(&all); read && *rest; rest = read ? regex_end(token, 0) : NULL) {
        bool found = regex_find(token, rest);
        AUTO_FREE char *name = found ? regex_text(token, 1) : NULL;
        current = name ? requirement_of(requirements, name) : current;
        if (!found || !current) {
            read = FAIL(err, "'%.*s' is not a package, such as numpy or 'torch>=2.4'", (int)strcspn(rest, " "), rest);
            continue;
        }
        AUTO_FREE char *sign = regex_text(token, 2), *version = regex_text(token, 3);
        read = name || add_clause(current, sign, version, err);
    }
    regex_destroy(token);
    return read;
}

void requirements_free(requirement_list *requirements)
{
    EACH (requirement, requirements) {
        free(requirement->name);
        strings_free(&requirement->clauses);
    }
    list_free(requirements);
}
