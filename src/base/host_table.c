#include "base/host_table.h"

#include <string.h>

#include "base/regex.h"
#include "base/text.h"

/* Removes the quotes from each cell. A separator inside quotes, or inside the brackets of a range, is part of the
 * cell. */
static void split_cells(const char *line, char separator, string_list *cells)
{
    const char *ends = separator == ' ' ? " \t" : (const char[]){separator, '\0'};
    for (const char *c = line;; c++) {
        c += strspn(c, separator == ' ' ? " \t" : " ");
        if (separator == ' ' && !*c)
            return;
        struct text cell = {0};
        for (bool quoted = false, ranged = false; *c && (quoted || ranged || !strchr(ends, *c)); c++) {
            quoted ^= *c == '"';
            ranged = *c == '[' || (ranged && *c != ']');
            text_add_bytes(&cell, c, *c != '"');
        }
        while (cell.length && strchr(" \t", cell.data[cell.length - 1]))
            text_truncate(&cell, cell.length - 1);
        *PUSH(cells) = text_take(&cell);
        if (!*c)
            return;
    }
}

/* Titles of the column of hosts, best first. sinfo has a count under NODES, and the names under NODELIST. */
static const char *const titles[] = {
    "(?i)^\\W*+(?:(?:host|node|server|machine)[ _-]?(?:names?|list)|fqdn)\\W*+$",
    "^\\W*+(?:(?i:hosts?|nodes?|names?|servers|machines)|Server|SERVER|Machine|MACHINE)\\W*+$",
    "(?i)^\\W*+(?:(?:internal|private)[ _-]?)?(?:ips?|ip[ _-]?addr(?:ess(?:es)?)?|address(?:es)?)\\W*+$",
};

enum { UNAMBIGUOUS_TITLES = 1 };

/* Joins a title of two words, such as "Host name", that was split at its space. */
static void join_titles(string_list *cells)
{
    size_t kept = 0;
    EACH (cell, cells) {
        AUTO_FREE char *own = *cell, *both = xformat("%s %s", kept ? cells->at[kept - 1] : "", own);
        if (regex_matches("(?i)^(?:(?:host|node|server|machine) name|ip address)$", both))
            replace_string(&cells->at[kept - 1], both);
        else
            cells->at[kept++] = xstrdup(own);
    }
    cells->count = kept;
}

bool host_table_read_header(struct host_table *table, const char *line)
{
    const char *mark = strpbrk(line, ",;|");
    char separator = (char)(mark ? *mark : strchr(line, '\t') ? '\t' : ' ');
    AUTO(strings_free) string_list cells = {0};
    split_cells(line, separator, &cells);
    if (separator == ' ')
        join_titles(&cells);
    /* A line with a digit, such as "node node2" or "node slots=8", may be a list of hosts. Only an unambiguous title
     * counts in it. */
    bool may_be_hosts = regex_matches("(?i)(?<!ipv)\\d", line);
    for (size_t rank = 0; rank < (may_be_hosts ? UNAMBIGUOUS_TITLES : COUNT_OF(titles)); rank++) {
        EACH (cell, &cells) {
            if (regex_matches(titles[rank], *cell)) {
                *table = (struct host_table){cells.count, (size_t)(cell - cells.at), separator};
                return true;
            }
        }
    }
    return false;
}

char *host_table_cell(const struct host_table *table, const char *row, struct error *err)
{
    AUTO(strings_free) string_list cells = {0};
    /* Markdown has a row of dashes under the header. */
    if (!row[strspn(row, " \t,;|\"-:=+")])
        return xstrdup("");
    split_cells(row, table->separator, &cells);
    /* In a table separated by blanks, an empty cell or a cell of two words shifts the cells after it. */
    bool is_shifted = table->separator == ' ' && table->host_column && cells.count != table->columns;
    if (is_shifted || table->host_column >= cells.count || !*cells.at[table->host_column]) {
        error_set(err, NULL, "the header has the hosts in column %zu of %zu, but this row has %s",
                  table->host_column + 1, table->columns,
                  is_shifted ? "a different number of columns" : "nothing in that column");
        return NULL;
    }
    const char *cell = cells.at[table->host_column];
    if (regex_matches("^[^\\[]*\\s", cell)) {
        error_set(err, NULL, "'%.100s' is not a valid host name", cell);
        return NULL;
    }
    return xstrdup(cell);
}

bool host_table_is_caption(const struct host_table *table, const char *row)
{
    return table->separator != ' ' && row[strlen(row) - 1] == table->separator;
}
