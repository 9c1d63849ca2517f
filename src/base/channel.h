/* A stream of lines on an event loop. It carries a child's output, or JSON messages in both directions. */
#pragma once

#include <uv.h>

#include "base/json.h"
#include "base/text.h"

struct channel {
    /* The owner sets these before channel_start. It sets either on_message or on_line, and not both. */
    void (*on_message)(void *owner, json_t *message); /* the message is borrowed */
    void (*on_line)(void *owner, const char *line);
    /* Called once, when the peer closes, when a line is not a message, or after channel_close. The channel may then
     * be freed. */
    void (*on_closed)(void *owner);
    void *owner;
    size_t longest_line; /* for on_line, which gets a longer line in pieces; at least 64K */

    uv_pipe_t pipe;
    uv_shutdown_t shutdown;
    struct text partial;
    struct text backlog; /* lines that wait behind a write in progress */
};

/* Prepares `pipe`, to be given to a child or opened on a descriptor. */
void channel_init(struct channel *channel, uv_loop_t *loop);
void channel_start(struct channel *channel);
/* Queues a message, and takes its reference. It is dropped if the channel has closed. */
void channel_send(struct channel *channel, json_t *message);
/* Queues bytes that are not copied, and must last until the channel has closed. */
void channel_write(struct channel *channel, const char *bytes, size_t length);
/* Queues a string, and takes ownership of it. */
void channel_write_text(struct channel *channel, char *text);
/* Sends what is queued, and then the end of file. */
void channel_end_writing(struct channel *channel);
size_t channel_unsent_bytes(const struct channel *channel);
bool channel_is_open(const struct channel *channel);
void channel_close(struct channel *channel);

/* Blocking calls, for a process with no event loop. message_write takes the message's reference. */
bool message_write(int descriptor, json_t *message);
/* NULL at the end of the stream, or for a line that is not JSON. */
json_t *message_read(FILE *stream);
