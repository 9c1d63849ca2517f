/* How an agent's messages are written to its stdout.
 *
 * That stream also carries login banners, and srun cuts long lines and mixes the parts. So a message is sent as short
 * lines of the form "@shakedown TAG + TEXT". The last line has a dot in place of the plus. */
#pragma once

#include "base/json.h"

#define FRAME_MARK "@shakedown "

struct frame {
    char tag[400];
    const char *text; /* points into the line */
    bool last;
};

/* Returns all the lines of an encoded message, for the caller to free. */
char *frame_message(const char *tag, const json_t *message);
/* Returns false if the line is not a frame. */
bool frame_read(const char *line, struct frame *frame);
