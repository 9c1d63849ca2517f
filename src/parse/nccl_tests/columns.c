#include "parse/nccl_tests/columns.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/units.h"

/* The | is for tables that were reformatted as Markdown. */
static const char separators[] = " \t|";

static const char *const names[] = {"size",    "count", "type",  "redop",     "root",  "time",
                                    "cputime", "algbw", "busbw", "#wrong",    "error", "i_min",
                                    "i_max",   "i_p99", "i_cv%", "timestamp", NULL};

static int column_named(const char *word)
{
    int column = streq(word, "wrong") ? COLUMN_WRONG : name_index(names, word);
    return column < 0 ? COLUMN_OTHER : column;
}

/* The in-place columns repeat the out-of-place ones. That shows where the header ends, even if other text follows
 * it. */
bool columns_from_header(const char *text, choice_list *columns)
{
    AUTO(strings_free) string_list words = {0};
    split(text, separators, &words);
    size_t times = 0, first = 0, width = 0;
    EACH (word, &words) {
        if (**word == '(')
            continue; /* a unit */
        int column = column_named(*word);
        size_t at = columns->count, end = first + 2 * width;
        if (times < 2 && (column == COLUMN_TIME || column == COLUMN_CPUTIME)) {
            first = times++ ? first : at;
            width = at - first;
        } else if (width && at < end) {
            int counterpart = columns->at[at - width];
            bool glued = at + 1 == end && counterpart < COLUMN_OTHER && starts_with(*word, names[counterpart]);
            if (column != counterpart && !glued)
                return false;
            column = counterpart;
        } else if (width) {
            column = at == end && starts_with(*word, names[COLUMN_TIMESTAMP]) ? COLUMN_TIMESTAMP : COLUMN_EXTRA;
        }
        *PUSH(columns) = column;
    }
    return width && columns->count >= first + 2 * width && choices_have(columns, COLUMN_BUSBW) &&
           columns->at[first + width - 1] != COLUMN_BUSBW;
}

static bool is_word(const char *token)
{
    return isalpha((unsigned char)*token);
}

bool columns_from_row(const char *text, choice_list *columns)
{
    AUTO(strings_free) string_list words = {0};
    split(text, separators, &words);
    if (words.count < 11)
        return false;
    bool redop = is_word(words.at[3]), timestamp = strchr(words.at[words.count - 1], ':');
    size_t figures = words.count - 3 - redop - (timestamp ? 2 : 0);
    if (figures / 2 != 4 && figures / 2 != 8)
        return false;
    /* A count is never written with a negative exponent, nor zero with a positive one. */
    const char *check = words.at[3 + redop + figures % 2 + 3];
    const char *name = strstr(check, "e-") || streq(check, "0e+00") ? "error" : "#wrong";
    const char *spread = figures / 2 == 8 ? "i_min i_max i_p99 i_cv%" : "";
    AUTO_FREE char *header =
        xformat("size count type %s %s time algbw busbw %s %s time algbw busbw %s %s %s", redop ? "redop" : "",
                figures % 2 ? "root" : "", name, spread, name, spread, timestamp ? "timestamp" : "");
    return columns_from_header(header, columns);
}

static bool read_number(const char *token, double *value)
{
    return parse_real(token, value) && *value >= 0;
}

static bool read_check(const char *token, enum column column, struct timing *timing)
{
    double value;
    if (streq(token, "N/A"))
        return true;
    if (column == COLUMN_ERROR && (strcasestr(token, "nan") || strcasestr(token, "inf"))) {
        timing->wrong = 1; /* a lower bound, because those releases did not count wrong values */
        return true;
    }
    if (!read_number(token, &value))
        return false;
    if (column == COLUMN_ERROR)
        timing->error = value;
    else
        timing->wrong = (int64_t)fmin(ceil(value), 0x1p60);
    return true;
}

static bool read_bandwidth(const char *token, const struct row *row, double *gbs)
{
    /* For a size of 0, the bandwidth may be 0/0. */
    return (row->bytes == 0 && strcasestr(token, "nan")) || read_number(token, gbs);
}

static bool read_cell(enum column column, const char *token, struct row *row, struct timing *timing)
{
    switch (column) {
    case COLUMN_SIZE:
        return parse_int(token, &row->bytes) && row->bytes < INT64_MAX / 4;
    case COLUMN_COUNT:
        return parse_int(token, &row->count) && row->count <= row->bytes;
    case COLUMN_TYPE:
        row->type = streq(token, "all") ? UNKNOWN : name_index(datatype_names, token);
        return is_word(token);
    case COLUMN_REDOP:
        row->op = name_index(redop_names, token);
        return row->op != UNKNOWN || streq(token, "none");
    case COLUMN_ROOT:
        return parse_int(token, &row->root) && row->root >= -1;
    case COLUMN_TIME:
        return read_number(token, &timing->time_us);
    case COLUMN_CPUTIME:
        return read_number(token, &timing->cpu_time_us);
    case COLUMN_ALGBW:
        return read_bandwidth(token, row, &timing->algbw_gbs);
    case COLUMN_BUSBW:
        return read_bandwidth(token, row, &timing->busbw_gbs);
    case COLUMN_WRONG:
    case COLUMN_ERROR:
        return read_check(token, column, timing);
    case COLUMN_MIN:
        return read_number(token, &timing->iterations.min_us);
    case COLUMN_MAX:
        return read_number(token, &timing->iterations.max_us);
    case COLUMN_P99:
        return read_number(token, &timing->iterations.p99_us);
    case COLUMN_CV:
        return read_number(token, &timing->iterations.cv_percent);
    default:
        return true;
    }
}

/* Whether the numbers in a row agree. They do not if two rows ran together or a digit was lost. Algorithm bandwidth
 * is size over time, or as little as half of that for a collective that counts n-1 of its n shares. */
static bool is_consistent(const struct row *row, const struct timing *timing)
{
    double from_time = (double)row->bytes / timing->time_us / 1e3, rounding = 0.011;
    if (!(timing->time_us > 0) || !row->bytes)
        return true;
    bool one_rank_cube = timing->algbw_gbs == 0 && timing->busbw_gbs == 0;
    return one_rank_cube ||
           (timing->algbw_gbs <= from_time * 1.1 + rounding && timing->algbw_gbs >= from_time * 0.45 - rounding &&
            timing->busbw_gbs <= timing->algbw_gbs * 2.1 + 2 * rounding);
}

enum row_state columns_read_row(const choice_list *columns, const char *text, struct row *row)
{
    AUTO(strings_free) string_list words = {0};
    split(text, separators, &words);
    struct timing unused, *timing = &unused;
    size_t next = 0;
    EACH (column, columns) {
        if (*column == COLUMN_TIMESTAMP || *column == COLUMN_EXTRA) {
            next = MIN(next + (*column == COLUMN_TIMESTAMP ? 2 : 1), words.count);
            continue;
        }
        if (next == words.count)
            return ROW_PARTIAL;
        /* Before 2022 the column was left blank for a collective that reduces nothing. */
        if (*column == COLUMN_REDOP && !is_word(words.at[next]))
            continue;
        if (*column == COLUMN_TIME || *column == COLUMN_CPUTIME)
            timing = timing == &unused ? &row->out_of_place : &row->in_place;
        if (!read_cell((enum column) * column, words.at[next++], row, timing))
            return next == words.count ? ROW_PARTIAL : ROW_GARBLED; /* the last word may be half of one */
    }
    /* Words from another program may follow the row. Another number means that the columns have shifted. */
    double extra;
    if (next < words.count && parse_real(words.at[next], &extra))
        return ROW_GARBLED;
    return is_consistent(row, &row->out_of_place) && is_consistent(row, &row->in_place) ? ROW_WHOLE : ROW_GARBLED;
}
