/* Writing statuses and wrapped paragraphs for a terminal. */
#pragma once

#include "report/report.h"

/* Longer lists are cut, and only --json has the rest. */
enum { MOST_LISTED = 40 };

struct screen {
    struct text *out;
    const struct report_style *style;
    int status_width;
};

/* Writes `word` in the colour of `status`, padded to `width`. */
void screen_status(const struct screen *screen, int status, const char *word, int width);
/* Starts a line with its status, and returns the column after it. */
int screen_margin(const struct screen *screen, int status, const char *word);
/* Writes text from any source, from `column` on, and indents the lines after the first. */
void screen_paragraph(const struct screen *screen, const char *foreign, int column, int indent);
