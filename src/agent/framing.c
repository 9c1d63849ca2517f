#include "agent/framing.h"

#include <string.h>

#include "base/text.h"

/* Even with the longest tag, a frame stays under the 1,024 bytes that srun keeps together. */
enum { FRAME_TEXT_BYTES = 600 };

char *frame_message(const char *tag, const json_t *message)
{
    AUTO_FREE char *line = json_line(message);
    struct text frames = {0};
    size_t length = strlen(line) - 1;
    for (size_t done = 0; done < length; done += FRAME_TEXT_BYTES)
        text_add(&frames, FRAME_MARK "%s %c %.*s\n", tag, length - done > FRAME_TEXT_BYTES ? '+' : '.',
                 (int)MIN(length - done, FRAME_TEXT_BYTES), line + done);
    return text_take(&frames);
}

bool frame_read(const char *line, struct frame *frame)
{
    const char *mark = strstr(line, FRAME_MARK), *tag = mark ? mark + strlen(FRAME_MARK) : "";
    size_t length = strcspn(tag, " ");
    frame->last = starts_with(tag + length, " . ");
    if (length >= sizeof frame->tag || !(frame->last || starts_with(tag + length, " + ")))
        return false;
    memcpy(frame->tag, tag, length);
    frame->tag[length] = '\0';
    frame->text = tag + length + strlen(" . ");
    return true;
}
