#include "base/gzip_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* zlib.h: adding 16 to the window's bits accepts only the gzip format, whose header starts with two magic bytes. */
enum { GZIP_WINDOW = 16 + MAX_WBITS, MAGIC_BYTES = 2 };

static bool has_input(struct gzip_reader *reader)
{
    z_stream *stream = &reader->stream;
    if (!stream->avail_in) {
        stream->next_in = reader->input;
        stream->avail_in = (uInt)fread(reader->input, 1, sizeof reader->input, reader->file);
    }
    if (ferror(reader->file) && !reader->failure)
        reader->failure = strerror(errno);
    return stream->avail_in > 0;
}

struct gzip_reader *gzip_reader_open(const char *path)
{
    FILE *file = streq(path, "-") ? stdin : fopen(path, "re");
    if (!file)
        return NULL;
    struct gzip_reader *reader = xcalloc(1, sizeof *reader);
    z_stream *stream = &reader->stream;
    reader->file = file;
    if (inflateInit2(stream, GZIP_WINDOW) != Z_OK)
        reader->failure = strerror(ENOMEM);
    has_input(reader);
    uInt length = stream->avail_in;
    unsigned char unused;
    stream->avail_in = MIN(length, MAGIC_BYTES);
    stream->next_out = &unused;
    reader->is_plain = length < MAGIC_BYTES || inflate(stream, Z_NO_FLUSH) != Z_OK;
    inflateReset(stream);
    stream->next_in = reader->input;
    stream->avail_in = length;
    return reader;
}

static void copy(z_stream *stream)
{
    uInt length = MIN(stream->avail_in, stream->avail_out);
    stream->next_out = mempcpy(stream->next_out, stream->next_in, length);
    stream->next_in += length;
    stream->avail_in -= length;
    stream->avail_out -= length;
}

static void unpack(struct gzip_reader *reader)
{
    int code = inflate(&reader->stream, Z_NO_FLUSH);
    reader->in_member = code != Z_STREAM_END;
    if (code == Z_STREAM_END)
        inflateReset(&reader->stream);
    else if (code != Z_OK && !reader->failure)
        reader->failure =
            code == Z_BUF_ERROR ? "its gzip data is cut off" : "its gzip data is damaged, or is followed by other data";
}

size_t gzip_reader_read(struct gzip_reader *reader, void *buffer, size_t bytes)
{
    z_stream *stream = &reader->stream;
    stream->next_out = buffer;
    stream->avail_out = (uInt)bytes;
    while (stream->avail_out && !reader->failure && (has_input(reader) || reader->in_member)) {
        if (reader->is_plain)
            copy(stream);
        else
            unpack(reader);
    }
    return bytes - stream->avail_out;
}

void gzip_reader_close(struct gzip_reader *reader)
{
    if (!reader)
        return;
    if (reader->file != stdin)
        fclose(reader->file);
    inflateEnd(&reader->stream);
    free(reader);
}
