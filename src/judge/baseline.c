/* The findings of comparing a run with its baseline. */
#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "compare/compare.h"
#include "judge/findings.h"

enum { MOST_CHANGES_SHOWN = 10 };

/* Finds the checks whose metrics in the baseline have no match in this run, as when the nodes or sizes differ. */
static void judge_unmatched_checks(struct judge *judge, const struct baseline *baseline)
{
    struct result *result = judge->result;
    AUTO_GROUPS kinds = {0};
    AUTO_MAP counts = {0};
    metrics_by_kind(&baseline->metrics, &kinds);
    EACH (kind, &kinds)
        map_add(&counts, baseline->metrics.at[kind->members.at[0]].check, 1);
    EACH (check, &result->checks) {
        AUTO_FREE char *prefix = xformat("%s: ", check->name);
        const char *example = NULL;
        int64_t unmatched = 0;
        EACH (title, &result->baseline.unmatched) {
            unmatched += starts_with(*title, prefix);
            example = starts_with(*title, prefix) ? *title + strlen(prefix) : example;
        }
        if (!example || check->status == STATUS_SKIP)
            continue;
        judge->check = check->name;
        finding_add(judge, "baseline-unmatched", NULL, NULL,
                    "the baseline %s has the %s%s, but this run did not measure that", baseline->folder, example,
                    unmatched > 1 ? " and more" : "")
            ->status =
            unmatched == map_get(&counts, check->name, 0) && !result->request.retest ? STATUS_WARN : STATUS_PASS;
    }
}

void judge_baseline(struct judge *judge)
{
    struct result *result = judge->result;
    const struct baseline *baseline = &result->request.plan.accepted;
    if (!baseline->folder || result->request.dry_run)
        return;
    struct comparison *comparison = &result->baseline;
    compare_with_baseline(baseline, result, comparison);
    EACH (shift, &comparison->shifts) {
        const struct check_result *check = judge_check(judge, shift->check);
        AUTO_FREE char *words = shift_words(shift);
        judge->check = check ? check->name : NULL;
        /* A part that has failed already needs no second finding. */
        if (shift->worse && shift->status != STATUS_FAIL)
            finding_add(judge, "baseline-missed", shift->node, shift->device,
                        "compared with the baseline in %s, the %s", baseline->folder, words);
    }
    if (comparison->figures)
        judge_unmatched_checks(judge, baseline);
    judge->check = NULL;
    /* A retest may only measure things that the baseline does not have. */
    if (comparison->verdict == STATUS_INCOMPLETE && !result->request.retest) {
        judge_set_check(judge, UNKNOWN);
        finding_add(judge, "baseline-unmatched", NULL, NULL, "this run has no metric in common with the baseline %s",
                    baseline->folder);
        judge->check = NULL;
    }
    AUTO_TEXT changes = {0};
    for (size_t i = 0; i < MIN(comparison->changes.count, MOST_CHANGES_SHOWN); i++) {
        const struct version_change *change = &comparison->changes.at[i];
        AUTO_FREE char *words = change_words(change), *nodes = hostlist_brief(&change->nodes, 60);
        text_add_item(&changes, "; ", "%s%s%s", words, *nodes ? " on " : "", nodes);
    }
    if (changes.length)
        finding_add(judge, "baseline-changed", NULL, NULL, "compared with the baseline in %s, %s%s", baseline->folder,
                    changes.data, comparison->changes.count > MOST_CHANGES_SHOWN ? "; and more" : "");
}
