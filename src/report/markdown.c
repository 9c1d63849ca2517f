/* The report as Markdown, for a support ticket. */
#include "report/page/sections.h"

void report_markdown(const struct result *result, const struct report_style *style, struct text *out)
{
    struct page page = {.out = out};
    AUTO_FREE char *summary = xformat("%s.", result->summary);
    page_heading(&page, 1, 0, NULL, "shakedown: %s", verdict_word(result->verdict).text);
    page_labelled(&page, summary, "", false);
    page_of_result(&page, result);
}
