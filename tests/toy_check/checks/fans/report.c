/* The check's line, and its section of the HTML and Markdown reports. */
#include "checks/fans/check.h"
#include "report/page/sections.h"

static size_t count_fans(const struct result *result)
{
    size_t fans = 0;
    EACH (node, &result->nodes)
        fans += node->fan_rpm != UNKNOWN;
    return fans;
}

void fans_summarize(struct text *line, const struct result *result)
{
    size_t fans = count_fans(result);
    if (fans)
        text_add(line, "%zu fan%s checked", fans, plural((int64_t)fans));
}

void fans_section(struct page *page, const struct result *result)
{
    if (!count_fans(result))
        return;
    page_heading(page, 2, 0, NULL, "Fans");
    page_table(page, "node|>rpm");
    EACH (node, &result->nodes) {
        page_cell(page, node->name);
        page_count(page, node->fan_rpm);
    }
}
