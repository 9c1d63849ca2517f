#include "base/lines.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "base/redact.h"
#include "base/units.h"

enum { END_OF_DOS_FILE = 0x1a };

/* A quote has at most that many bytes, and a line of up to that many is quoted from its start. */
enum { LONGEST_QUOTE = 400, LONGEST_WHOLE_LINE = 300 };

static bool refill(struct lines *lines)
{
    size_t length = source_read(&lines->source, &lines->next);
    lines->end = lines->next + length;
    return length;
}

static bool read_head(struct lines *lines, struct error *err)
{
    if (!refill(lines))
        return lines_ended_well(lines, err);
    const unsigned char *head = lines->next;
    size_t length = MIN((size_t)(lines->end - head), 64);

    /* Without a mark, UTF-16 shows as a zero in every other byte. */
    size_t zeroes[2] = {0, 0};
    for (size_t i = 0; i < length; i++)
        zeroes[i % 2] += head[i] == 0;
    if (length >= 2 && ((head[0] == 0xff && head[1] == 0xfe) || (zeroes[1] > length / 4 && !zeroes[0])))
        lines->encoding = LINES_UTF16_LE;
    else if (length >= 2 && ((head[0] == 0xfe && head[1] == 0xff) || (zeroes[0] > length / 4 && !zeroes[1])))
        lines->encoding = LINES_UTF16_BE;
    return true;
}

static bool open_path(struct lines *lines, const char *path, size_t longest, size_t most, struct error *err)
{
    bool piped = streq(path, "-");
    *lines = (struct lines){.name = piped ? "stdin" : path, .longest = longest, .source.most = most};
    lines->source.file = piped ? stdin : fopen(path, "rbe");
    return lines->source.file ? read_head(lines, err) : FAIL(err, "cannot read %s: %s", path, strerror(errno));
}

bool lines_open(struct lines *lines, const char *path, size_t longest, struct error *err)
{
    return open_path(lines, path, longest, SIZE_MAX, err);
}

bool lines_open_whole(struct lines *lines, const char *path, size_t most, struct error *err)
{
    static const char zeroes[64];
    return open_path(lines, path, SIZE_MAX, most, err) &&
           (lines->end - lines->next < (ptrdiff_t)sizeof zeroes || memcmp(lines->next, zeroes, sizeof zeroes) != 0 ||
            FAIL(err, "%s is not text: it starts with zero bytes", lines->name));
}

bool lines_open_string(struct lines *lines, const char *name, const char *content, size_t longest, struct error *err)
{
    *lines = (struct lines){.name = name, .longest = longest, .source.most = SIZE_MAX};
    lines->source.file = fmemopen((char *)content, strlen(content), "r");
    return lines->source.file ? read_head(lines, err) : FAIL(err, "cannot read %s: %s", name, strerror(errno));
}

static int next_byte(struct lines *lines)
{
    return lines->next < lines->end || refill(lines) ? *lines->next++ : EOF;
}

/* A byte of UTF-8 or a unit of UTF-16. */
static int next_unit(struct lines *lines)
{
    int first = next_byte(lines);
    if (lines->encoding == LINES_UTF8 || first == EOF)
        return first;
    int second = next_byte(lines);
    if (second == EOF)
        return EOF;
    return lines->encoding == LINES_UTF16_LE ? second << 8 | first : first << 8 | second;
}

static void add_unit(struct lines *lines, int unit)
{
    /* The byte order mark, which files that were joined have in the middle too, and a web page's space of no width. */
    static const char *const unseen[] = {"\xef\xbb\xbf", "\xe2\x80\x8b", NULL};
    char bytes[4] = {(char)unit};
    size_t length = 1;
    if (lines->encoding != LINES_UTF8 && unit >= 0x80) {
        if (unit >= 0xd800 && unit < 0xdc00)
            unit = 0x10000 + ((unit & 0x3ff) << 10 | (next_unit(lines) & 0x3ff));
        length = unit < 0x800 ? 2 : unit < 0x10000 ? 3 : 4;
        for (size_t i = length - 1; i > 0; i--, unit >>= 6)
            bytes[i] = (char)(0x80 | (unit & 0x3f));
        bytes[0] = (char)(0xff00 >> length | unit);
    }
    struct text *line = &lines->line;
    text_add_bytes(line, bytes, length);
    if ((unsigned char)bytes[0] < 0x80)
        return;
    if (line->length >= 2 && streq(line->data + line->length - 2, "\xc2\xa0")) {
        text_truncate(line, line->length - 2);
        text_add_bytes(line, " ", 1);
    } else if (line->length >= 3 && name_index(unseen, line->data + line->length - 3) >= 0) {
        text_truncate(line, line->length - 3);
    }
}

/* The usual line: ASCII, and whole within the block. */
static bool take_plain_line(struct lines *lines)
{
    const unsigned char *start = lines->next;
    const unsigned char *feed = start < lines->end ? memchr(start, '\n', (size_t)(lines->end - start)) : NULL;
    if (!feed || lines->encoding != LINES_UTF8 || lines->after_return)
        return false;
    size_t length = (size_t)(feed - start) - (feed > start && feed[-1] == '\r');
    unsigned char odd = 0;
#pragma omp simd reduction(| : odd)
    for (size_t i = 0; i < length; i++)
        odd |= (unsigned char)((start[i] == '\r') | ((signed char)start[i] <= 0));
    if (odd || length > lines->longest)
        return false;
    text_add_bytes(&lines->line, (const char *)start, length);
    lines->next = feed + 1;
    lines->number++;
    return true;
}

static bool read_line(struct lines *lines)
{
    text_truncate(&lines->line, 0);
    lines->cut = false;
    if (take_plain_line(lines))
        return true;
    text_add_bytes(&lines->line, "", 0);
    for (int unit; (unit = next_unit(lines)) != EOF;) {
        bool second_half = lines->after_return && unit == '\n';
        lines->after_return = unit == '\r';
        if (second_half || unit == 0 || unit == END_OF_DOS_FILE)
            continue;
        if (unit == '\n' || unit == '\r') {
            lines->number++;
            return true;
        }
        if (lines->line.length < lines->longest)
            add_unit(lines, unit);
        else
            lines->cut = true;
    }
    if (lines->source.too_large)
        text_truncate(&lines->line, 0);
    lines->number += lines->line.length > 0;
    return lines->line.length > 0;
}

bool lines_next(struct lines *lines)
{
    if (!read_line(lines))
        return false;
    if (lines->redactor && lines->line.length > LONGEST_WHOLE_LINE) {
        AUTO_FREE char *clean = redact(lines->redactor, lines->line.data);
        text_truncate(&lines->line, 0);
        text_add_bytes(&lines->line, clean, strlen(clean));
    }
    return true;
}

bool lines_ended_well(const struct lines *lines, struct error *err)
{
    if (lines->source.too_large)
        return FAIL(err, "%s is larger than the limit of %s", lines->name,
                    bytes_label((int64_t)lines->source.most).text);
    return !lines->source.trouble || FAIL(err, "cannot read %s: %s", lines->name, lines->source.trouble);
}

void lines_close(struct lines *lines)
{
    source_close(&lines->source);
    text_free(&lines->line);
}

struct feed {
    struct lines *lines;
    size_t given; /* of the line in hand */
    bool wants_line;
};

static size_t feed_json(void *buffer, size_t room, void *data)
{
    struct feed *feed = data;
    const struct text *line = &feed->lines->line;
    if (feed->wants_line && !lines_next(feed->lines))
        return 0;
    size_t length = MIN(room - 1, line->length - feed->given);
    memcpy(buffer, text_string(line) + feed->given, length);
    ((char *)buffer)[length] = '\n';
    feed->wants_line = feed->given + length == line->length;
    feed->given = feed->wants_line ? 0 : feed->given + length;
    return length + feed->wants_line;
}

json_t *lines_rest_as_json(struct lines *lines, struct error *err)
{
    int64_t before = MAX(lines->number - 1, 0);
    json_error_t reason;
    json_t *document = json_load_callback(feed_json, &(struct feed){.lines = lines}, JSON_REJECT_DUPLICATES, &reason);
    if (!lines_ended_well(lines, err)) {
        json_decref(document);
        return NULL;
    }
    if (!document)
        error_set(err, NULL, "%s:%" PRId64 ": %s", lines->name, MAX(before + reason.line, 1),
                  json_refusal(&reason).text);
    return document;
}

json_t *lines_read_json(const char *path, struct error *err)
{
    AUTO_LINES lines = {0};
    if (!lines_open_whole(&lines, path, MOST_RESULT_BYTES, err))
        return NULL;
    lines_next(&lines);
    return lines_rest_as_json(&lines, err);
}

char *quote_line(const char *file, int64_t number, const char *text)
{
    text += strspn(text, " \t");
    int length = (int)strnlen(text, LONGEST_QUOTE);
    while (length && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        length--;
    return file ? xformat("%s:%lld: %.*s", file, (long long)number, length, text) : xstrndup(text, (size_t)length);
}
