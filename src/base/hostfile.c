#include "base/hostfile.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/host_table.h"
#include "base/hostlist.h"
#include "base/limits.h"
#include "base/lines.h"
#include "base/regex.h"

enum { MOST_CAPTION_ROWS = 10 };

/* What a line may contain besides hosts. Group 1 of each pattern is ignored. */
static const char *const extra_patterns[] = {
    "^\\s*+((?:```|~~~).*)",               /* a Markdown fence */
    "([\"';]|\xe2\x80[\x98\x99\x9c\x9d])", /* quotes, curly ones too */
    "(?i)(?<=\\s)((?:slots|max[-_]slots|cpu|count)\\s*+=\\s*+\\d+|(?:ifhn|binding)=\\S+)(?![^\\s,])", /* MPI's options
                                                                                                       */
    "(?<![^\\s,])[^\\s:,]++(:\\d+)(?![^\\s,])",                    /* MPICH's count */
    "^\\s*+([-*]|\xe2\x80\xa2|\\d++[.)]?)\\s++(?!\\d++\\s*+$)\\S", /* a list's bullet or number */
    "\\S\\s++(\\d++)\\s*+$",                                       /* a bare count */
};

enum { MARKDOWN_FENCE };

static void blank_extras(char *line, struct regex **extras)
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

static bool read_list(char *line, struct regex **extras, struct host_collector *out, struct error *err)
{
    AUTO(strings_free) string_list words = {0};
    blank_extras(line, extras);
    split(line, " \t", &words);
    /* In a line of /etc/hosts, the address and the names are one machine. */
    bool address_first = words.count > 1 && is_address(words.at[0]) && !is_address(words.at[1]) &&
                         words.at[1][strspn(words.at[1], "0123456789.,")];
    return host_collector_add(out, address_first ? words.at[0] : line, err);
}

/* Returns the index of the header, or the number of rows if there is none. A single word is a header only in the
 * first row. */
static size_t find_header(const string_list *rows, struct host_table *table)
{
    size_t filled = 0;
    for (size_t i = 0; i < rows->count && filled <= MOST_CAPTION_ROWS; i++) {
        if (!*rows->at[i])
            continue;
        if (host_table_read_header(table, rows->at[i]) && (!filled || table->columns > 1))
            return i;
        filled++;
    }
    *table = (struct host_table){0};
    return rows->count;
}

static bool read_hosts(struct lines *lines, struct regex **extras, struct host_collector *out, struct error *err)
{
    AUTO(strings_free) string_list rows = {0};
    while (lines_next(lines)) {
        char *row = *PUSH(&rows) = xstrndup(text_string(&lines->line), strcspn(text_string(&lines->line), "#"));
        if (!row[strspn(row, " \t")] || regex_find(extras[MARKDOWN_FENCE], row))
            *row = '\0';
    }
    if (!lines_check(lines, err))
        return false;
    struct host_table table = {0};
    size_t header = find_header(&rows, &table);
    for (size_t i = 0; i < rows.count; i++) {
        const char *row = rows.at[i];
        bool is_above = table.columns && i < header;
        /* Tables that were joined repeat their header. */
        if (!*row || (table.columns && streq(row, rows.at[header])) || (is_above && host_table_is_caption(&table, row)))
            continue;
        if (is_above)
            return FAIL(
                err, "%s:%zu: this line is above the header on line %zu. Move it below the header, or put # before it",
                lines->name, i + 1, header + 1);
        AUTO_FREE char *hosts = table.columns > 1 ? host_table_cell(&table, row, err) : xstrdup(row);
        if (!hosts || !read_list(hosts, extras, out, err))
            return FAIL_IN(err, "%s:%zu", lines->name, i + 1);
    }
    return out->expanded || FAIL(err, "%s names no host", lines->name);
}

bool hostfile_read(const char *path, string_list *hosts, struct error *err)
{
    AUTO_HOST_COLLECTOR out = host_collector_for(hosts, true);
    AUTO_LINES lines = {0};
    struct regex *extras[COUNT_OF(extra_patterns)];
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        extras[i] = regex_create_or_abort(extra_patterns[i]);
    bool read = lines_open_whole(&lines, path, MOST_HOSTFILE_BYTES, err) && read_hosts(&lines, extras, &out, err);
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        regex_destroy(extras[i]);
    return read;
}
