/* A comparison of two runs, as its own document and as a section of a report. */
#include "base/hostlist.h"
#include "report/page/sections.h"

enum { MOST_ROWS = 60 };

static void add_shift(struct page *page, const struct metric_change *shift)
{
    AUTO_FREE char *part = part_name(shift->node, shift->device);
    page_status(page, shift->worse ? STATUS_FAIL : STATUS_PASS, shift->worse ? "WORSE" : "better");
    page_cellf(page, "%s of %s%s%s, %s", metric_descriptions[shift->kind].words, shift->test,
               shift->bytes > 0 ? " at " : "", shift->bytes > 0 ? bytes_label(shift->bytes).text : "",
               metric_descriptions[shift->kind].unit);
    if (shift->parts > 1)
        page_cellf(page, "the median of %zu", (size_t)shift->parts);
    else
        page_cell(page, part);
    page_figure(page, shift->before);
    page_figure(page, shift->after);
    page_cell(page, percent_label(shift_share(shift), 1).text);
    page_cellf(page, "%.0f%%", 100 * shift->allowed);
}

static void add_list(struct page *page, const char *title, const string_list *items)
{
    if (items->count)
        page_heading(page, 3, 0, NULL, "%s", title);
    for (size_t i = 0; i < MIN(items->count, MOST_ROWS); i++)
        page_item(page, "%s", items->at[i]);
    page_more(page, items->count, MOST_ROWS, "of these");
}

void section_comparison(struct page *page, const struct comparison *comparison)
{
    if (comparison->shifts.count)
        page_table(page, "now|metric|part|>before|>after|>by|>noise");
    for (size_t i = 0; i < MIN(comparison->shifts.count, MOST_ROWS); i++)
        add_shift(page, &comparison->shifts.at[i]);
    page_more(page, comparison->shifts.count, MOST_ROWS, "metrics");
    add_list(page, "New failures", &comparison->failures);
    if (comparison->changes.count) {
        page_heading(page, 3, 0, NULL, "What changed");
        page_table(page, "what|part|before|after|nodes");
    }
    for (size_t i = 0; i < MIN(comparison->changes.count, MOST_ROWS); i++) {
        const struct version_change *change = &comparison->changes.at[i];
        AUTO_FREE char *parts = hostlist_brief(&change->parts, 60), *nodes = hostlist_brief(&change->nodes, 80);
        page_cell(page, change->name);
        page_cell(page, parts);
        page_cell(page, change->before ? change->before : "(unset)");
        page_cell(page, change->after ? change->after : "(unset)");
        page_cell(page, nodes);
    }
    page_more(page, comparison->changes.count, MOST_ROWS, "changes");
    add_list(page, "Not measured again, or not in the same way", &comparison->unmatched);
}

char *comparison_render(enum format format, const struct comparison *comparison, const struct report_style *style)
{
    struct text out = {0};
    struct page page = {.out = &out};
    if (format == FORMAT_JSON) {
        AUTO_JSON *document = shape_write(&comparison_shape, comparison);
        return json_document(document);
    }
    if (format == FORMAT_TEXT) {
        comparison_text(comparison, style, &out);
        return text_take(&out);
    }
    page_heading(&page, 1, 0, NULL, "shakedown compare: %s", verdict_word(comparison->verdict).text);
    page_paragraph(&page, "From %s to %s: %s.", comparison->before, comparison->after, comparison->summary);
    section_comparison(&page, comparison);
    return text_take(&out);
}
