#include "model/python_requirement.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/regex.h"
#include "base/text.h"

enum { MAX_NUMBERS = 8, FINAL = 3 };

/* The parts of a version's key that follow its numbers, in the order in which they are compared. */
enum { PHASE = MAX_NUMBERS, PHASE_NUMBER, POST, DEV, KEYS };

struct version {
    int64_t key[KEYS];
    size_t numbers;
    const char *build; /* "+cu128" or ""; it points into the text that was read */
    bool wildcard;     /* "2.4.*" */
};

static bool version_read(const char *text, struct version *version)
{
    struct regex *pattern =
        regex_create_or_abort("(?i)^v?(\\d{1,15}(?:\\.\\d{1,15}){0,7})(?:(\\.\\*)|(?:[._-]?(a|b|rc)\\.?(\\d{1,15}))?"
                              "(?:[._-]?post(\\d{1,15}))?(?:[._-]?dev(\\d{1,15}))?(\\+[\\w.-]+)?)\\z");
    bool read = regex_find(pattern, text);
    *version = (struct version){.build = ""};
    for (char *next = read ? (char *)regex_start(pattern, 1) : NULL; next && next < regex_end(pattern, 1); next++)
        version->key[version->numbers++] = strtoll(next, &next, 10);
    if (read) {
        const char *phase = regex_start(pattern, 3);
        int64_t post = regex_int(pattern, 5), dev = regex_int(pattern, 6);
        version->wildcard = regex_start(pattern, 2);
        version->key[PHASE] = phase ? MIN(tolower((unsigned char)*phase) - 'a', 2) : dev >= 0 && post < 0 ? -1 : FINAL;
        version->key[PHASE_NUMBER] = regex_int(pattern, 4);
        version->key[POST] = post;
        version->key[DEV] = dev < 0 ? INT64_MAX : dev;
        version->build = regex_start(pattern, 7) ? regex_start(pattern, 7) : "";
    }
    regex_destroy(pattern);
    return read;
}

/* Compares the first `keys` parts of two versions. */
static int compare(const struct version *a, const struct version *b, size_t keys)
{
    for (size_t i = 0; i < keys; i++)
        if (a->key[i] != b->key[i])
            return a->key[i] < b->key[i] ? -1 : 1;
    return 0;
}

static bool is_prerelease(const struct version *version)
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
    bool same_release = !compare(found, &asked, MAX_NUMBERS);
    bool equal = asked.wildcard ? !compare(found, &asked, asked.numbers)
                                : !order && (!*asked.build || !strcasecmp(asked.build, found->build));
    switch (*clause) {
    case '=':
        return equal;
    case '!':
        return !equal;
    case '~':
        return order >= 0 && !compare(found, &asked, asked.numbers - 1);
    case '<':
        return clause[1] == '=' ? order <= 0
                                : order < 0 && !(same_release && is_prerelease(found) && !is_prerelease(&asked));
    default:
        return clause[1] == '=' ? order >= 0
                                : order > 0 && !(same_release && found->key[POST] >= 0 && asked.key[POST] < 0);
    }
}

const char *requirement_unmet(const struct requirement *requirement, const char *version)
{
    struct version found;
    bool read = version_read(version, &found) && !found.wildcard;
    EACH (clause, &requirement->clauses)
        if (!read || !meets(&found, *clause))
            return *clause;
    return NULL;
}

static struct requirement *find_or_add_requirement(requirement_list *requirements, const char *typed)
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

static bool add_clause(struct requirement *requirement, const char *operator_text, const char *text, struct error *err)
{
    struct version version;
    bool exact = *operator_text == '=' || *operator_text == '!';
    if (!version_read(text, &version) || (!exact && (version.wildcard || *version.build)) ||
        (*operator_text == '~' && version.numbers < 2))
        return FAIL(err, "%s: '%s%s' is not a valid version requirement. Examples are >=2.4, ==2.4.* and ==2.4.1+cu124",
                    requirement->name, operator_text, text);
    *PUSH(&requirement->clauses) = xformat("%s%s", operator_text, text);
    return true;
}

bool requirements_read(const string_list *typed, requirement_list *requirements, struct error *err)
{
    AUTO_TEXT all = {0};
    EACH (piece, typed)
        text_add_item(&all, " ", "%s", *piece);
    struct regex *token = regex_create_or_abort(
        "^(?:([A-Za-z](?:[\\w.-]*[A-Za-z0-9])?)(?=[\\s,=<>!~]|\\z)|([=!~<>]=|[<>])\\s*([^\\s,]*))[\\s,]*");
    struct requirement *current = NULL;
    bool read = true;
    find_or_add_requirement(requirements, "torch");
    for (const char *rest = text_string(&all); read && *rest; rest = read ? regex_end(token, 0) : NULL) {
        bool found = regex_find(token, rest);
        AUTO_FREE char *name = found ? regex_text(token, 1) : NULL;
        current = name ? find_or_add_requirement(requirements, name) : current;
        if (!found || !current) {
            read = FAIL(err, "'%.*s' is not a package name. Examples are numpy and 'torch>=2.4'",
                        (int)strcspn(rest, " "), rest);
            continue;
        }
        AUTO_FREE char *operator_text = regex_text(token, 2), *version = regex_text(token, 3);
        read = name || add_clause(current, operator_text, version, err);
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
