/* Reads a file as UTF-8, block by block. zlib unpacks it if it is gzip, and iconv converts it if it starts with a
 * byte-order mark. Any other file is taken as UTF-8, and its invalid bytes are passed on unchanged. */
#pragma once

#include <iconv.h>

#include "base/error.h"
#include "base/memory.h"

struct text_file_reader {
    const char *name; /* for messages; borrowed */
    struct gzip_reader *file;
    size_t limit_bytes, total_bytes; /* after unpacking */
    bool too_large;                  /* the file exceeds the limit, so reading has stopped */
    const char *failure;             /* why reading stopped early, or NULL */
    char *raw;
    size_t raw_length; /* of what was read and is not yet handed out */

    /* These three are set only for a file that needs conversion. */
    iconv_t converter;
    size_t unit_bytes;
    char *converted;
};

/* The path "-" is standard input. It fails for UTF-16 without a byte-order mark, with the command that converts the
 * file. The reader must be closed even if this fails. */
bool text_file_reader_open(struct text_file_reader *reader, const char *path, size_t limit_bytes, struct error *err);
/* Returns the length of the next block, or 0 at the end. A NUL follows the block, which lasts until the next call. */
size_t text_file_reader_next(struct text_file_reader *reader, const char **block);
/* False if reading stopped before the end of the file. */
bool text_file_reader_check(const struct text_file_reader *reader, struct error *err);
/* A zeroed reader may be closed. Standard input stays open. */
void text_file_reader_close(struct text_file_reader *reader);
/* The shell command that converts a file from `encoding` to UTF-8, for a message. The caller frees it. */
char *utf8_conversion_command(const char *path, const char *encoding);
