#include "report/text_screen.h"

void screen_status(const struct screen *screen, int status, const char *word, int width)
{
    static const char *const colours[] = {[STATUS_SKIP] = "2",
                                          [STATUS_PASS] = "32",
                                          [STATUS_WARN] = "33",
                                          [STATUS_INCOMPLETE] = "33",
                                          [STATUS_FAIL] = "1;31"};
    if (screen->style->colour)
        text_add(screen->out, "\033[%sm%-*s\033[0m", colours[MAX(status, 0)], width, word);
    else
        text_add(screen->out, "%-*s", width, word);
}

void screen_paragraph(const struct screen *screen, const char *foreign, int column, int indent)
{
    text_add_wrapped(screen->out, foreign, column, indent, screen->style->width);
}

int screen_margin(const struct screen *screen, int status, const char *word)
{
    text_add(screen->out, "  ");
    screen_status(screen, status, word, screen->status_width);
    text_add(screen->out, "  ");
    return screen->status_width + 4;
}
