/* The runs of a sign-off, and what became of each fault. */
#include <inttypes.h>

#include "report/page/sections.h"

enum { MOST_REPAIRS = 200, MOST_TICKET_REPAIRS = 20, MOST_CHANGES = 12 };

static void add_repair(struct page *page, const struct repair *repair)
{
    static const char *const outcomes[] = {[RETEST_FOUND] = "found it:",
                                           [RETEST_NOT_CLEARED] = "did not clear it, because it",
                                           [RETEST_CLEARED] = "cleared it. It"};
    AUTO_FREE char *part = part_name(repair->node, repair->device);
    page_tags(page, "<div class=\"finding\">");
    page_heading(page, 3, repair->cleared ? STATUS_PASS : repair->status, repair->cleared ? "cleared" : "open",
                 "%s%s%s", repair->cause, *part ? " on " : "", part);
    EACH (event, &repair->events)
        page_item(page, "Run %" PRId64 " %s %s.", event->run + 1, outcomes[event->outcome], event->detail);
    for (size_t i = 0; i < MIN(repair->changes.count, MOST_CHANGES); i++) {
        AUTO_FREE char *words = change_words(&repair->changes.at[i]);
        page_item(page, "Between the runs, %s.", words);
    }
    page_tags(page, "</div>\n");
}

void section_signoff(struct page *page, const struct signoff_history *history)
{
    if (!history->runs.count)
        return;
    page_heading(page, 2, 0, NULL, "Repairs");
    page_table(page, "run|>started|verdict|summary");
    EACH (run, &history->runs) {
        page_cellf(page, "%zu: %s", (size_t)(run - history->runs.at) + 1, run->folder);
        page_cell(page, run->started);
        page_status(page, run->verdict, status_word(run->verdict));
        page_cell(page, run->summary);
    }
    size_t count = 0, most = page->html ? MOST_REPAIRS : MOST_TICKET_REPAIRS;
    for (int cleared = 0; cleared <= 1; cleared++)
        EACH (repair, &history->repairs)
            if (repair->cleared == cleared && repair_is_shown(repair) && count++ < most)
                add_repair(page, repair);
    page_more(page, count, most, "faults");
}
