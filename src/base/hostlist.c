#include "base/hostlist.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/text.h"

enum { MOST_DIGITS = 9 };

static const char digits[] = "0123456789";

static bool add_host(struct host_collector *out, const char *name, struct error *err)
{
    const char *at = strrchr(name, '@'), *host = at ? at + 1 : name, *colon = strchr(host, ':');
    bool plain = (isalnum((unsigned char)*host) || *host == ':') && *name != '-' && *name != '@';
    for (const char *c = name; *c; c++)
        plain = plain && (isalnum((unsigned char)*c) || strchr("._-@:%", *c));
    if (!plain)
        return FAIL(err, "'%s' is not a valid host name", name);
    if (out->refuses_numbers && !name[strspn(name, digits)])
        return FAIL(err, "'%.100s' is a number, not a host name", name);
    if (colon && !strchr(colon + 1, ':'))
        return FAIL(
            err, "'%s' is not a valid host name. Put the port in your SSH config, or use --ssh-command 'ssh -p PORT'",
            name);
    if (++out->expanded > MOST_LISTED_HOSTS)
        return FAIL(err, "the list has more than %d hosts, which is the limit", MOST_LISTED_HOSTS);
    if (set_add(&out->seen, name))
        strings_add(out->hosts, name);
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each pair of brackets, in a name of bounded length */
static bool expand_name(struct host_collector *out, const char *name, struct error *err)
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

/* Removes the spaces in "gpu[1, 4 - 6]", and restores a hyphen that a word processor has turned into a dash. */
static char *tidy_name(const char *start, size_t length)
{
    static const char dash[] = "\xe2\x80\x93";
    char *name = xcalloc(1, length + 1), *to = name;
    for (const char *c = start; c < start + length; c++) {
        bool is_dash = starts_with(c, dash), separates_digits = *c == ' ' && to > name &&
                                                                isdigit((unsigned char)to[-1]) &&
                                                                isdigit((unsigned char)c[1]);
        if (*c != ' ' || separates_digits)
            *to++ = (char)(is_dash ? '-' : *c);
        c += is_dash ? strlen(dash) - 1 : 0;
    }
    return name;
}

bool host_collector_add(struct host_collector *out, const char *notation, struct error *err)
{
    for (const char *start = notation; *start;) {
        size_t length = 0, outside = 0;
        for (bool inside = false; start[length] && (inside || !strchr(", \t\n", start[length])); length++) {
            inside = start[length] == '[' || (inside && start[length] != ']');
            outside += !inside;
        }
        AUTO_FREE char *name = tidy_name(start, length);
        if (outside > LONGEST_HOST_NAME)
            return FAIL(err, "'%.40s...' is too long for a host name", name);
        if (length && !expand_name(out, name, err))
            return false;
        start += MAX(length, 1);
    }
    return true;
}

struct host_collector host_collector_for(string_list *hosts, bool refuses_numbers)
{
    struct host_collector collector = {.hosts = hosts, .refuses_numbers = refuses_numbers};
    EACH (host, hosts)
        set_add(&collector.seen, *host);
    return collector;
}

void host_collector_free(struct host_collector *collector)
{
    set_free(&collector->seen);
}

bool hostlist_expand(const char *notation, string_list *hosts, struct error *err)
{
    AUTO_HOST_COLLECTOR out = host_collector_for(hosts, false);
    return host_collector_add(&out, notation, err) && (out.expanded || FAIL(err, "the list names no host"));
}

/* The length of a name without the number at its end. */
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

/* Whether `number` is `first` plus `steps`, padded with zeroes like `first`. */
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
