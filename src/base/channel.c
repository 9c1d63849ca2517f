#include "base/channel.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum { READ_BYTES = 64 << 10, BATCH_BYTES = 60 << 10, LONGEST_LINE = 64 << 10, LONGEST_MESSAGE = 256 << 20 };

void channel_init(struct channel *channel, uv_loop_t *loop)
{
    uv_pipe_init(loop, &channel->pipe, 0);
    channel->pipe.data = channel;
}

bool channel_is_open(const struct channel *channel)
{
    return !uv_is_closing((const uv_handle_t *)&channel->pipe);
}

static void on_close(uv_handle_t *handle)
{
    struct channel *channel = handle->data;
    text_free(&channel->partial);
    text_free(&channel->backlog);
    channel->on_closed(channel->owner);
}

void channel_close(struct channel *channel)
{
    if (channel_is_open(channel))
        uv_close((uv_handle_t *)&channel->pipe, on_close);
}

static void deliver(struct channel *channel)
{
    if (channel->on_line) {
        channel->on_line(channel->owner, text_string(&channel->partial));
    } else {
        AUTO_JSON *message = json_loadb(text_string(&channel->partial), channel->partial.length, 0, NULL);
        if (json_is_object(message))
            channel->on_message(channel->owner, message);
        else
            channel_close(channel);
    }
    text_truncate(&channel->partial, 0);
}

static void allocate_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    *buffer = uv_buf_init(xrealloc(NULL, READ_BYTES), READ_BYTES);
}

static void on_read(uv_stream_t *stream, ssize_t length, const uv_buf_t *buffer)
{
    struct channel *channel = stream->data;
    AUTO_FREE char *bytes = buffer->base;
    for (ssize_t used = 0; used < length && channel_is_open(channel);) {
        const char *newline = memchr(bytes + used, '\n', (size_t)(length - used));
        ssize_t end = newline ? newline - bytes : length;
        text_add_bytes(&channel->partial, bytes + used, (size_t)(end - used));
        used = end + 1;
        size_t longest = channel->on_line ? MAX(channel->longest_line, LONGEST_LINE) : LONGEST_MESSAGE;
        if (newline || channel->partial.length > longest)
            deliver(channel);
    }
    if (length < 0) {
        if (channel->on_line && channel->partial.length)
            deliver(channel);
        channel_close(channel);
    }
}

void channel_start(struct channel *channel)
{
    if (uv_read_start((uv_stream_t *)&channel->pipe, allocate_buffer, on_read) != 0)
        channel_close(channel);
}

static void queue_backlog(struct channel *channel);

static void on_write(uv_write_t *request, int status)
{
    /* A failed write does not close the channel, because the peer's last messages may still be unread. */
    struct channel *channel = request->handle->data;
    free(request->data);
    free(request);
    queue_backlog(channel);
}

static void queue(struct channel *channel, const char *bytes, size_t length, char *owned)
{
    uv_write_t *request = xcalloc(1, sizeof *request);
    uv_buf_t buffer = uv_buf_init((char *)bytes, (unsigned)length);
    request->data = owned;
    if (channel_is_open(channel) && uv_write(request, (uv_stream_t *)&channel->pipe, &buffer, 1, on_write) == 0)
        return;
    free(owned);
    free(request);
}

static void queue_backlog(struct channel *channel)
{
    size_t length = channel->backlog.length;
    char *bytes = length ? text_take(&channel->backlog) : NULL;
    if (bytes)
        queue(channel, bytes, length, bytes);
}

void channel_write(struct channel *channel, const char *bytes, size_t length)
{
    queue_backlog(channel);
    queue(channel, bytes, length, NULL);
}

/* Lines are sent in batches, because a write request for each would take several times the memory of the lines. */
void channel_write_text(struct channel *channel, char *text)
{
    if (!channel_unsent_bytes(channel)) {
        queue(channel, text, strlen(text), text);
        return;
    }
    text_add_bytes(&channel->backlog, text, strlen(text));
    free(text);
    if (channel->backlog.length > BATCH_BYTES)
        queue_backlog(channel);
}

void channel_send(struct channel *channel, json_t *message)
{
    channel_write_text(channel, json_line(message));
    json_decref(message);
}

void channel_end_writing(struct channel *channel)
{
    queue_backlog(channel);
    if (channel_is_open(channel) && !channel->shutdown.handle)
        uv_shutdown(&channel->shutdown, (uv_stream_t *)&channel->pipe, NULL);
}

size_t channel_unsent_bytes(const struct channel *channel)
{
    return channel_is_open(channel)
               ? channel->backlog.length + uv_stream_get_write_queue_size((const uv_stream_t *)&channel->pipe)
               : 0;
}

bool message_write(int descriptor, json_t *message)
{
    AUTO_FREE char *line = json_line(message);
    json_decref(message);
    return write_all(descriptor, line, strlen(line));
}

json_t *message_read(FILE *stream)
{
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    return getline(&line, &capacity, stream) > 0 ? json_loads(line, 0, NULL) : NULL;
}
