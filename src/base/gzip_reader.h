/* Reads a file, and unpacks it if zlib finds that it is gzip.
 *
 * gzread would do that in one call, but it silently drops whatever follows the gzip data. `cat a.gz b.log` would then
 * lose the errors in b.log. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <zlib.h>

struct gzip_reader {
    FILE *file;
    z_stream stream;
    unsigned char input[1 << 16];
    bool is_plain;       /* the file is not gzip */
    bool in_member;      /* a gzip file may be several members in a row, as `cat` makes of rotated logs */
    const char *failure; /* why reading stopped early, or NULL */
};

/* The path "-" is standard input. Returns NULL and sets errno if the file cannot be opened. */
struct gzip_reader *gzip_reader_open(const char *path);
/* Fills the buffer, unless the file ends or reading fails. Returns the number of bytes. */
size_t gzip_reader_read(struct gzip_reader *reader, void *buffer, size_t bytes);
/* Accepts NULL. Standard input stays open. */
void gzip_reader_close(struct gzip_reader *reader);
