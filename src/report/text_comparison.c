/* A comparison of two runs, for a terminal. */
#include "base/hostlist.h"
#include "report/text_screen.h"
#include <string.h>

/* Writes entry `index` of a list of `count`. An empty line comes before the list. */
static void add_entry(const struct screen *screen, size_t index, size_t count, int status, const char *word,
                      const char *line)
{
    text_add(screen->out, "%s", index ? "" : "\n");
    if (index < MOST_LISTED) {
        int column = screen_margin(screen, status, word);
        screen_paragraph(screen, line, column, column);
    } else if (index == MOST_LISTED) {
        text_add(screen->out, "  and %zu more (--json lists all)\n", count - index);
    }
}

void comparison_text(const struct comparison *comparison, const struct report_style *style, struct text *out)
{
    struct screen screen = {out, style, (int)strlen("unmatched")};
    AUTO_FREE char *title = xformat("from %s to %s", comparison->before, comparison->after);
    screen_paragraph(&screen, title, 0, 0);
    EACH (shift, &comparison->shifts) {
        AUTO_FREE char *part = part_name(shift->node, shift->device), *words = shift_words(shift),
                       *line = xformat("%s%s%s", part, *part ? ": " : "", words);
        add_entry(&screen, (size_t)(shift - comparison->shifts.at), comparison->shifts.count,
                  shift->worse ? STATUS_FAIL : STATUS_PASS, shift->worse ? "WORSE" : "better", line);
    }
    for (size_t i = 0; i < comparison->failures.count; i++)
        add_entry(&screen, i, comparison->failures.count, STATUS_FAIL, "FAIL", comparison->failures.at[i]);
    EACH (change, &comparison->changes) {
        AUTO_FREE char *nodes = hostlist_brief(&change->nodes, 80), *words = change_words(change),
                       *line = xformat("%s%s%s", nodes, *nodes ? ": " : "", words);
        add_entry(&screen, (size_t)(change - comparison->changes.at), comparison->changes.count, STATUS_WARN, "changed",
                  line);
    }
    for (size_t i = 0; i < comparison->unmatched.count; i++)
        add_entry(&screen, i, comparison->unmatched.count, STATUS_SKIP, "unmatched", comparison->unmatched.at[i]);
    text_add(out, "\n");
    screen_status(&screen, comparison->verdict, verdict_word(comparison->verdict).text, 0);
    text_add(out, ": ");
    text_add_plain(out, comparison->summary);
    text_add(out, ".\n");
}
