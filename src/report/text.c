/* For a terminal: a line for each check, each finding with its fix, and the verdict last, where the eye rests. */
#include <string.h>

#include "base/hostlist.h"
#include "base/units.h"
#include "report/grouping.h"
#include "report/report.h"

/* The rest are in the result. */
enum { MOST_FINDINGS = 40 };

struct page {
    struct text *out;
    const struct report_style *style;
    int status_width;
};

static void add_status(const struct page *page, int status, const char *word, int width)
{
    static const char *const colours[] = {[STATUS_SKIP] = "2",
                                          [STATUS_PASS] = "32",
                                          [STATUS_WARN] = "33",
                                          [STATUS_INCOMPLETE] = "33",
                                          [STATUS_FAIL] = "1;31"};
    if (page->style->colour)
        text_add(page->out, "\033[%sm%-*s\033[0m", colours[MAX(status, 0)], width, word);
    else
        text_add(page->out, "%-*s", width, word);
}

static void add_paragraph(const struct page *page, const char *foreign, int column, int indent)
{
    text_add_wrapped(page->out, foreign, column, indent, page->style->width);
}

static int add_margin(const struct page *page, int status, const char *word)
{
    text_add(page->out, "  ");
    add_status(page, status, word, page->status_width);
    text_add(page->out, "  ");
    return page->status_width + 4;
}

/* For logs, where the operator wants to see what was understood of each run. */
static void add_sweeps(const struct page *page, const struct result *result)
{
    EACH (sweep, &result->benchmarks) {
        int column = add_margin(page, sweep->status, status_word(sweep->status));
        AUTO_FREE char *label = sweep_label(sweep),
                       *line = xformat("%s: %s", label, sweep->summary ? sweep->summary : "");
        add_paragraph(page, line, column, column);
    }
    const struct check_result *last = result->checks.count ? &result->checks.at[result->checks.count - 1] : NULL;
    if (last && streq(last->name, "logs")) {
        int column = add_margin(page, last->status, status_word(last->status));
        add_paragraph(page, last->summary, column, column);
    }
}

/* A finding states its own basis, so this is for what passed. */
static void add_bases(const struct page *page, const struct result *result, const char *check)
{
    AUTO(strings_free) string_list said = {0};
    EACH (sweep, &result->benchmarks) {
        if (sweep->status != STATUS_PASS || !sweep->expected.basis || sweep_is_of_latency(sweep) ||
            (check && !streq(check, sweep->check)) || said.count >= 8 || strings_have(&said, sweep->expected.basis))
            continue;
        strings_add(&said, sweep->expected.basis);
        AUTO_FREE char *line = xformat("Basis: %s", sweep->expected.basis);
        int column = page->status_width + (check ? 17 : 4);
        text_add(page->out, "%*s", column, "");
        add_paragraph(page, line, column, column);
    }
}

static void add_checks(const struct page *page, const struct result *result)
{
    EACH (check, &result->checks) {
        int column = add_margin(page, check->status, status_word(check->status));
        AUTO_FREE char *line = xformat("%-11s  %s", check->name, check->summary);
        add_paragraph(page, line, column, column + 13);
        add_bases(page, result, check->name);
    }
}

static void add_finding(const struct page *page, const struct finding *finding, const char *nodes)
{
    text_add(page->out, "\n");
    int column =
        add_margin(page, finding->status <= STATUS_PASS ? STATUS_SKIP : finding->status, finding_word(finding));
    AUTO_FREE char *line = xformat("%s  %s%s%s%s%s", finding->cause, nodes, finding->node && finding->device ? " " : "",
                                   finding->device ? finding->device : "", finding->node || finding->device ? ": " : "",
                                   finding->evidence);
    add_paragraph(page, line, column, column);
    text_add(page->out, "%*s", column, "");
    add_paragraph(page, finding->fix, column, column);
}

/* The same finding on many nodes is told once. */
static void add_findings(const struct page *page, const struct result *result)
{
    AUTO(finding_groups_free) finding_group_list alike = {0};
    size_t told = 0;
    group_findings(result, &alike);
    for (size_t i = 0; i < MIN(alike.count, MOST_FINDINGS); i++) {
        add_finding(page, alike.at[i].finding, alike.at[i].nodes);
        told += alike.at[i].count;
    }
    if (told < result->findings.count)
        text_add(page->out, "\n  and %zu more findings, which --json gives\n", result->findings.count - told);
}

/* A command is never wrapped, so that it can be pasted. */
static void add_drains(const struct page *page, const struct result *result)
{
    for (size_t i = 0; i < MIN(result->drains.count, MOST_FINDINGS); i++) {
        const char *command;
        AUTO_FREE char *words = drain_words(&result->request, &result->drains.at[i], &command);
        text_add(page->out, "%s  ", i ? "" : "\n");
        add_paragraph(page, words, 2, 2);
        if (!command)
            continue;
        text_add(page->out, "    ");
        text_add_plain(page->out, command);
        text_add(page->out, "\n");
    }
    if (result->drains.count > MOST_FINDINGS)
        text_add(page->out, "  and %zu more nodes, which --json gives\n", result->drains.count - MOST_FINDINGS);
}

/* What became of each fault, by its last event. */
static void add_repairs(const struct page *page, const struct signoff_history *history)
{
    size_t count = 0;
    EACH (repair, &history->repairs) {
        const struct event *last = repair->events.count ? &repair->events.at[repair->events.count - 1] : NULL;
        if (!last || last->turn == RETEST_FOUND || !repair_is_told(repair) || count++ >= MOST_FINDINGS)
            continue;
        AUTO_FREE char *part = part_name(repair->node, repair->device),
                       *line = xformat("%s%s%s is %s: %s %s", repair->cause, *part ? " of " : "", part,
                                       repair->cleared ? "cleared" : "not cleared", history->runs.at[last->run].folder,
                                       last->detail);
        text_add(page->out, "%s  ", count == 1 ? "\n" : "");
        add_paragraph(page, line, 2, 4);
    }
    if (count > MOST_FINDINGS)
        text_add(page->out, "  and %zu more faults, which --json gives\n", count - MOST_FINDINGS);
}

void report_text(const struct result *result, const struct report_style *style, struct text *out)
{
    struct page page = {out, style, 4};
    EACH (check, &result->checks)
        page.status_width = MAX(page.status_width, (int)strlen(status_word(check->status)));
    EACH (finding, &result->findings)
        page.status_width = MAX(page.status_width, (int)strlen(finding_word(finding)));

    add_paragraph(&page, result->subject, 0, 0);
    text_add(out, "\n");
    if (request_only_examines(&result->request) && result->nodes.count == 1 && result->nodes.at->health.examined) {
        report_inventory(result->nodes.at, style->width, out);
        text_add(out, "\n");
    }
    (result->request.command == COMMAND_ANALYZE ? add_sweeps : add_checks)(&page, result);
    if (result->request.command == COMMAND_ANALYZE)
        add_bases(&page, result, NULL);
    add_findings(&page, result);
    add_drains(&page, result);
    add_repairs(&page, &result->history);
    for (size_t i = 0; i < MIN(result->coverage.unread.count, 6); i++) {
        text_add(out, "%s  Not read: ", i ? "" : "\n");
        add_paragraph(&page, result->coverage.unread.at[i], 12, 4);
    }

    text_add(out, "\n");
    add_status(&page, result->verdict, verdict_word(result->verdict).text, 0);
    if (result->request.command != COMMAND_ANALYZE && !isnan(result->duration_s))
        text_add(out, " in %.0f s", ceil(result->duration_s));
    text_add(out, ": ");
    text_add_plain(out, result->summary);
    text_add(out, ".\n");
    if (style->folder) {
        text_add(out, "Report: ");
        text_add_plain(out, style->folder);
        text_add(out, "/%s\n", report_file_name(FORMAT_HTML));
    }
}

/* The first MOST_FINDINGS of `count` lines are told, after an empty one. */
static void add_entry(const struct page *page, size_t index, size_t count, int status, const char *word,
                      const char *line)
{
    text_add(page->out, "%s", index ? "" : "\n");
    if (index < MOST_FINDINGS) {
        int column = add_margin(page, status, word);
        add_paragraph(page, line, column, column);
    } else if (index == MOST_FINDINGS) {
        text_add(page->out, "  and %zu more, which --json gives\n", count - index);
    }
}

void comparison_text(const struct comparison *comparison, const struct report_style *style, struct text *out)
{
    struct page page = {out, style, (int)strlen("unmatched")};
    AUTO_FREE char *title = xformat("from %s to %s", comparison->before, comparison->after);
    add_paragraph(&page, title, 0, 0);
    EACH (shift, &comparison->shifts) {
        AUTO_FREE char *part = part_name(shift->node, shift->device), *words = shift_words(shift),
                       *line = xformat("%s%s%s", part, *part ? ": " : "", words);
        add_entry(&page, (size_t)(shift - comparison->shifts.at), comparison->shifts.count,
                  shift->worse ? STATUS_FAIL : STATUS_PASS, shift->worse ? "WORSE" : "better", line);
    }
    for (size_t i = 0; i < comparison->failures.count; i++)
        add_entry(&page, i, comparison->failures.count, STATUS_FAIL, "FAIL", comparison->failures.at[i]);
    EACH (change, &comparison->changes) {
        AUTO_FREE char *nodes = hostlist_brief(&change->nodes, 80), *words = change_words(change),
                       *line = xformat("%s%s%s", nodes, *nodes ? ": " : "", words);
        add_entry(&page, (size_t)(change - comparison->changes.at), comparison->changes.count, STATUS_WARN, "changed",
                  line);
    }
    for (size_t i = 0; i < comparison->unmatched.count; i++)
        add_entry(&page, i, comparison->unmatched.count, STATUS_SKIP, "unmatched", comparison->unmatched.at[i]);
    text_add(out, "\n");
    add_status(&page, comparison->verdict, verdict_word(comparison->verdict).text, 0);
    text_add(out, ": ");
    text_add_plain(out, comparison->summary);
    text_add(out, ".\n");
}
