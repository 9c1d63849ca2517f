#include "base/hostlist.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/host_table.h"
#include "base/json.h"
#include "base/limits.h"
#include "base/lines.h"
#include "base/regex.h"

enum { MOST_DIGITS = 9, MOST_CAPTION_ROWS = 10 };

static const char digits[] = "0123456789";

struct expansion {
    string_list *hosts;
    json_t *seen;
    size_t made;  /* repeats too, so that no notation takes long */
    bool of_file; /* in which a number alone is likelier a count or half a name than a host */
};

static bool add_host(struct expansion *out, const char *name, struct error *err)
{
    const char *at = strrchr(name, '@'), *host = at ? at + 1 : name, *colon = strchr(host, ':');
    bool plain = (isalnum((unsigned char)*host) || *host == ':') && *name != '-' && *name != '@';
    for (const char *c = name; *c; c++)
        plain = plain && (isalnum((unsigned char)*c) || strchr("._-@:%", *c));
    if (!plain)
        return FAIL(err, "'%s' is not a host's name", name);
    if (out->of_file && !name[strspn(name, digits)])
        return FAIL(err, "'%.100s' is a number, and not a host's name", name);
    if (colon && !strchr(colon + 1, ':'))
        return FAIL(err, "'%s' is not a host's name; a port goes into your ssh config, or --ssh-command 'ssh -p PORT'",
                    name);
    if (++out->made > MOST_LISTED_HOSTS)
        return FAIL(err, "that is more than %d hosts", MOST_LISTED_HOSTS);
    if (!json_object_get(out->seen, name))
        strings_add(out->hosts, name);
    json_object_set_new(out->seen, name, json_true());
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each pair of brackets, in a name of bounded length */
static bool expand_name(struct expansion *out, const char *name, struct error *err)
{
    const char *open = strchr(name, '['), *close = open ? strchr(open, ']') : NULL;
    if (!open)
        return add_host(out, name, err);
    if (!close)
        return FAIL(err, "'%s' has a [ without its ]", name);
    for (const char *range = open + 1;;) {
        size_t width = strspn(range, digits);
        const char *upper = range[width] == '-' ? range + width + 1 : range, *end = upper + strspn(upper, digits);
        if (!width || end == upper || width > MOST_DIGITS || end - upper > MOST_DIGITS || (*end != ',' && end != close))
            return FAIL(err, "'%s': the brackets take numbers and ranges, as in [01-04,07]", name);
        long first = strtol(range, NULL, 10), last = strtol(upper, NULL, 10);
        if (last < first)
            return FAIL(err, "'%s': the range %.*s runs backwards", name, (int)(end - range), range);
        for (long number = first; number <= last; number++) {
            AUTO_FREE char *one = xformat("%.*s%0*ld%s", (int)(open - name), name, (int)width, number, close + 1);
            if (!expand_name(out, one, err))
                return false;
        }
        if (end == close)
            return true;
        range = end + 1;
    }
}

/* The brackets of "gpu[1, 4 - 6]" hold no spaces that matter, and a word processor makes its hyphen a dash. */
static char *tidy_name(const char *start, size_t length)
{
    static const char dash[] = "\xe2\x80\x93";
    char *name = xcalloc(1, length + 1), *to = name;
    for (const char *c = start; c < start + length; c++) {
        bool is_dash = starts_with(c, dash),
             parts_digits = *c == ' ' && to > name && isdigit((unsigned char)to[-1]) && isdigit((unsigned char)c[1]);
        if (*c != ' ' || parts_digits)
            *to++ = (char)(is_dash ? '-' : *c);
        c += is_dash ? strlen(dash) - 1 : 0;
    }
    return name;
}

static bool expand_list(struct expansion *out, const char *notation, struct error *err)
{
    for (const char *start = notation; *start;) {
        size_t length = 0, outside = 0;
        for (bool inside = false; start[length] && (inside || !strchr(", \t\n", start[length])); length++) {
            inside = start[length] == '[' || (inside && start[length] != ']');
            outside += !inside;
        }
        AUTO_FREE char *name = tidy_name(start, length);
        if (outside > LONGEST_HOST_NAME)
            return FAIL(err, "'%.40s...' is too long for a host's name", name);
        if (length && !expand_name(out, name, err))
            return false;
        start += MAX(length, 1);
    }
    return true;
}

static json_t *set_of(const string_list *hosts)
{
    json_t *set = json_object();
    EACH (host, hosts)
        json_object_set_new(set, *host, json_true());
    return set;
}

bool hostlist_expand(const char *notation, string_list *hosts, struct error *err)
{
    AUTO_JSON *seen = set_of(hosts);
    struct expansion out = {.hosts = hosts, .seen = seen};
    return expand_list(&out, notation, err) && (out.made || FAIL(err, "it names no host"));
}

/* What a line may say besides its hosts, as group 1 of each. */
static const char *const extra_patterns[] = {
    "^\\s*+((?:```|~~~).*)",               /* a Markdown fence */
    "([\"';]|\xe2\x80[\x98\x99\x9c\x9d])", /* quotes, curly ones too */
    "(?i)(?<=\\s)((?:slots|max[-_]slots|cpu|count)\\s*+=\\s*+\\d+|(?:ifhn|binding)=\\S+)(?![^\\s,])", /* of Open MPI and
                                                                                                         MPICH */
    "(?<![^\\s,])[^\\s:,]++(:\\d+)(?![^\\s,])",                    /* MPICH's count */
    "^\\s*+([-*]|\xe2\x80\xa2|\\d++[.)]?)\\s++(?!\\d++\\s*+$)\\S", /* a list's bullet or number */
    "\\S\\s++(\\d++)\\s*+$",                                       /* a bare count */
};

enum { MARKDOWN_FENCE };

static void keep_hosts(char *line, struct regex **extras)
{
    size_t length = strlen(line);
    for (struct regex **extra = extras; extra < extras + COUNT_OF(extra_patterns); extra++) {
        for (size_t from = 0; regex_find_from(*extra, line, length, from);) {
            size_t start = (size_t)(regex_start(*extra, 1) - line);
            from = (size_t)(regex_end(*extra, 1) - line);
            memset(line + start, ' ', from - start);
        }
    }
}

static bool is_address(const char *word)
{
    unsigned char address[sizeof(struct in6_addr)];
    return inet_pton(AF_INET, word, address) == 1 || inet_pton(AF_INET6, word, address) == 1;
}

static bool read_list(char *line, struct regex **extras, struct expansion *out, struct error *err)
{
    AUTO(strings_free) string_list words = {0};
    keep_hosts(line, extras);
    split(line, " \t", &words);
    /* Both names of an /etc/hosts line are one machine. */
    bool address_first = words.count > 1 && is_address(words.at[0]) && !is_address(words.at[1]) &&
                         words.at[1][strspn(words.at[1], "0123456789.,")];
    return expand_list(out, address_first ? words.at[0] : line, err);
}

/* The index of the row of titles, or the count of rows. A single word is a title only in the first row. */
static size_t find_titles(const string_list *rows, struct host_table *table)
{
    size_t filled = 0;
    for (size_t i = 0; i < rows->count && filled <= MOST_CAPTION_ROWS; i++) {
        if (!*rows->at[i])
            continue;
        if (host_table_read_titles(table, rows->at[i]) && (!filled || table->columns > 1))
            return i;
        filled++;
    }
    *table = (struct host_table){0};
    return rows->count;
}

static bool read_hosts(struct lines *lines, struct regex **extras, struct expansion *out, struct error *err)
{
    AUTO(strings_free) string_list rows = {0};
    while (lines_next(lines)) {
        char *row = *PUSH(&rows) = xstrndup(text_string(&lines->line), strcspn(text_string(&lines->line), "#"));
        if (!row[strspn(row, " \t")] || regex_find(extras[MARKDOWN_FENCE], row))
            *row = '\0';
    }
    if (!lines_ended_well(lines, err))
        return false;
    struct host_table table = {0};
    size_t titles = find_titles(&rows, &table);
    for (size_t i = 0; i < rows.count; i++) {
        const char *row = rows.at[i];
        bool is_above = table.columns && i < titles;
        /* Tables that were joined repeat their titles. */
        if (!*row || (table.columns && streq(row, rows.at[titles])) || (is_above && host_table_is_caption(&table, row)))
            continue;
        if (is_above)
            return FAIL(err,
                        "%s:%zu: this line is above the titles on line %zu. Move it below them, or put # before it",
                        lines->name, i + 1, titles + 1);
        AUTO_FREE char *hosts = table.columns > 1 ? host_table_cell(&table, row, err) : xstrdup(row);
        if (!hosts || !read_list(hosts, extras, out, err))
            return FAIL_IN(err, "%s:%zu", lines->name, i + 1);
    }
    return out->made || FAIL(err, "%s names no host", lines->name);
}

bool hostfile_read(const char *path, string_list *hosts, struct error *err)
{
    AUTO_JSON *seen = set_of(hosts);
    AUTO_LINES lines = {0};
    struct regex *extras[COUNT_OF(extra_patterns)];
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        extras[i] = regex_literal(extra_patterns[i]);
    bool read = lines_open_whole(&lines, path, MOST_HOSTFILE_BYTES, err) &&
                read_hosts(&lines, extras, &(struct expansion){.hosts = hosts, .seen = seen, .of_file = true}, err);
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        regex_destroy(extras[i]);
    return read;
}

/* Where the number that ends a name starts; its end if there is none. */
static size_t stem_length(const char *name)
{
    size_t length = strlen(name), stem = length;
    while (stem && isdigit((unsigned char)name[stem - 1]) && length - stem < MOST_DIGITS)
        stem--;
    return stem;
}

static bool shares_stem(const char *a, const char *b)
{
    size_t stem = stem_length(a);
    return a[stem] && stem == stem_length(b) && b[stem] && strncmp(a, b, stem) == 0;
}

/* Whether `number` is what the range that starts with `first` gives after `steps`. */
static bool continues(const char *first, size_t steps, const char *number)
{
    AUTO_FREE char *wanted = xformat("%0*ld", (int)strlen(first), strtol(first, NULL, 10) + (long)steps);
    return streq(wanted, number);
}

char *hostlist_compress(const string_list *hosts)
{
    struct text out = {0};
    for (size_t first = 0, end; first < hosts->count; first = end) {
        for (end = first + 1; end < hosts->count && shares_stem(hosts->at[first], hosts->at[end]);)
            end++;
        size_t stem = end > first + 1 ? stem_length(hosts->at[first]) : strlen(hosts->at[first]);
        text_add_item(&out, ",", "%.*s", (int)stem, hosts->at[first]);
        for (size_t low = first, high; end > first + 1 && low < end; low = high + 1) {
            for (high = low;
                 high + 1 < end && continues(hosts->at[low] + stem, high + 1 - low, hosts->at[high + 1] + stem);)
                high++;
            text_add(&out, "%s%s%s%s%s", low == first ? "[" : ",", hosts->at[low] + stem, high > low ? "-" : "",
                     high > low ? hosts->at[high] + stem : "", high + 1 == end ? "]" : "");
        }
    }
    return text_take(&out);
}

char *hostlist_brief(const string_list *hosts, size_t longest)
{
    for (size_t shown = hosts->count;; shown /= 2) {
        AUTO_FREE char *notation = hostlist_compress(&(string_list){hosts->at, shown});
        if (shown < 2 || strlen(notation) <= longest)
            return shown == hosts->count ? xstrdup(notation)
                                         : xformat("%s and %zu more", notation, hosts->count - shown);
    }
}
