#include "base/text_file_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/gzip_reader.h"
#include "base/regex.h"
#include "base/shell.h"
#include "base/units.h"

/* Two bytes of UTF-16 become at most three of UTF-8. */
enum { BLOCK_BYTES = 1 << 16, CONVERTED_BYTES = BLOCK_BYTES / 2 * 3 };

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* glibc needs a gconv module for UTF-16 and UTF-32, and small container images have none. UCS-2 and UCS-4 are built in
 * (glibc's iconv/gconv_builtin.h). UCS-2 is UTF-16 without the characters above U+FFFF, such as emoji. */
static const struct encoding {
    const char *mark;
    size_t unit_bytes; /* also the length of the mark */
    const char *name, *built_in_name;
} encodings[] = {
    {"\xff\xfe\0\0", 4, "UTF-32LE", "UCS-4LE"},
    {"\0\0\xfe\xff", 4, "UTF-32BE", "UCS-4BE"},
    {"\xff\xfe", 2, "UTF-16LE", "UCS-2LE"},
    {"\xfe\xff", 2, "UTF-16BE", "UCS-2BE"},
};

/* Fills up the raw block. */
static void read_raw(struct text_file_reader *reader)
{
    if (reader->too_large || reader->failure)
        return;
    size_t length = gzip_reader_read(reader->file, reader->raw + reader->raw_length, BLOCK_BYTES - reader->raw_length);
    /* What was read before a failure is handed out first. */
    reader->failure = length ? NULL : reader->file->failure;
    reader->raw_length += length;
    reader->total_bytes += length;
    reader->too_large = reader->total_bytes > reader->limit_bytes;
}

static bool open_converter(struct text_file_reader *reader, const struct encoding *encoding, struct error *err)
{
    reader->converter = iconv_open("UTF-8", encoding->name);
    if ((intptr_t)reader->converter == -1)
        reader->converter = iconv_open("UTF-8", encoding->built_in_name);
    if ((intptr_t)reader->converter == -1)
        return FAIL(err, "cannot convert %s from %s: %s", reader->name, encoding->name, strerror(errno));
    reader->unit_bytes = encoding->unit_bytes;
    reader->converted = xrealloc(NULL, CONVERTED_BYTES + 1);
    return true;
}

char *utf8_conversion_command(const char *path, const char *encoding)
{
    struct text command = {0};
    AUTO_FREE char *copy = xformat("%s.utf8", path);
    text_add(&command, "iconv -f %s -t UTF-8", encoding);
    if (!streq(path, "-")) {
        shell_add_word(&command, path);
        text_add(&command, " >");
        shell_add_word(&command, copy);
    }
    return text_take(&command);
}

/* Other zero bytes are no reason to refuse a file: a log can have them where a write was lost. */
static bool refuse_unmarked_utf16(const struct text_file_reader *reader, const char *path, struct error *err)
{
    size_t length = MIN(reader->raw_length, 16);
    if (!memchr(reader->raw, 0, length))
        return true;
    struct regex *text = regex_create_or_abort("^(?:(?:[\\s\\e!-\\xff]\\0){2,}|(?:\\0[\\s\\e!-\\xff]){2,})\\z");
    bool is_utf16 = regex_find_from(text, reader->raw, length, 0);
    regex_destroy(text);
    AUTO_FREE char *command = utf8_conversion_command(path, reader->raw[0] ? "UTF-16LE" : "UTF-16BE");
    return !is_utf16 ||
           FAIL(err, "%s is not UTF-8. It looks like UTF-16 without a byte-order mark. Convert it with `%s`",
                reader->name, command);
}

bool text_file_reader_open(struct text_file_reader *reader, const char *path, size_t limit_bytes, struct error *err)
{
    bool is_stdin = streq(path, "-");
    *reader = (struct text_file_reader){.name = is_stdin ? "stdin" : path, .limit_bytes = limit_bytes};
    reader->file = gzip_reader_open(path);
    if (!reader->file)
        return FAIL(err, "cannot read %s: %s", path, strerror(errno));
    struct stat file;
    reader->too_large =
        fstat(fileno(reader->file->file), &file) == 0 && S_ISREG(file.st_mode) && (size_t)file.st_size > limit_bytes;
    reader->raw = xrealloc(NULL, BLOCK_BYTES + 1);
    read_raw(reader);
    if (!text_file_reader_check(reader, err))
        return false;
    for (const struct encoding *encoding = encodings; encoding < encodings + COUNT_OF(encodings); encoding++)
        if (reader->raw_length >= encoding->unit_bytes && !memcmp(reader->raw, encoding->mark, encoding->unit_bytes))
            return open_converter(reader, encoding, err);
    return refuse_unmarked_utf16(reader, path, err);
}

/* A character that the end of the block has cut stays in `raw` for the next call. */
static size_t convert(struct text_file_reader *reader)
{
    char *from = reader->raw, *to = reader->converted;
    size_t room = CONVERTED_BYTES;
    while (iconv(reader->converter, &from, &reader->raw_length, &to, &room) == (size_t)-1 && errno == EILSEQ) {
        from += reader->unit_bytes;
        reader->raw_length -= reader->unit_bytes;
        to = stpcpy(to, REPLACEMENT_CHARACTER);
        room -= strlen(REPLACEMENT_CHARACTER);
    }
    memmove(reader->raw, from, reader->raw_length);
    return (size_t)(to - reader->converted);
}

size_t text_file_reader_next(struct text_file_reader *reader, const char **block)
{
    *block = "";
    if (!reader->file)
        return 0;
    read_raw(reader);
    if (reader->too_large)
        return 0;
    char *text = reader->converted ? reader->converted : reader->raw;
    size_t length = reader->converted ? convert(reader) : reader->raw_length;
    if (!reader->converted)
        reader->raw_length = 0;
    text[length] = '\0';
    *block = text;
    return length;
}

bool text_file_reader_check(const struct text_file_reader *reader, struct error *err)
{
    if (reader->too_large)
        return FAIL(err, "%s is larger than the limit of %s", reader->name,
                    bytes_label((int64_t)reader->limit_bytes).text);
    return !reader->failure || FAIL(err, "cannot read %s: %s", reader->name, reader->failure);
}

void text_file_reader_close(struct text_file_reader *reader)
{
    gzip_reader_close(reader->file);
    if (reader->converted)
        iconv_close(reader->converter);
    free(reader->raw);
    free(reader->converted);
    *reader = (struct text_file_reader){0};
}
