/* What became of each fault: which run cleared it, or what each later run lacked. */
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "compare/metrics.h"
#include "compare/versions.h"
#include "judge/exclusion.h"
#include "judge/intermittent.h"
#include "signoff/faulty_part.h"

enum { MOST_FIGURES_TOLD = 4 };

/* One finding of one run. */
struct fault {
    const struct finding *finding;
    const struct part *part;
    size_t run, repair;
    double soak_s; /* that clears it on the same part, if it is intermittent */
    struct suspect suspect;
    bool retested, soaked, cleared;
};

/* One later run as a rerun of one earlier run, on one set of terms. */
struct attempt {
    struct rerun rerun;
    unsigned cluster_known; /* a bit for each check: all its findings that name no node have the same answer */
    char *why_not_cluster[MAX_CHECKS];
};

struct faults {
    struct signoff *signoff;
    LIST(struct fault) all;
    json_t *repairs; /* their indexes, by their findings' key */
    json_t *traits;  /* of each run, once they are needed */
    json_t *figures; /* of the run in hand, once they are needed: words, by check and part */
};

static void add_event(struct repair *repair, size_t run, enum retest_outcome turn, const char *detail)
{
    const struct event *last = repair->events.count ? &repair->events.at[repair->events.count - 1] : NULL;
    if (last && last->run == (int64_t)run && last->turn == (int)turn)
        return;
    *PUSH(&repair->events) = (struct event){(int64_t)run, (int)turn, xstrdup(detail)};
}

/* A fault of a device that a retest cleared, and that the same device then shows again, comes and goes. */
static bool has_come_back(const struct faults *faults, const struct fault *again)
{
    const struct run *runs = faults->signoff->runs;
    if (again->finding->status != STATUS_FAIL || !again->finding->drainable || !again->part->name)
        return false;
    EACH (fault, &faults->all)
        if (fault->repair == again->repair && fault->cleared && fault->finding->status == STATUS_FAIL &&
            identities_compare(&runs[fault->run].identities, fault->part, &runs[again->run].identities, again->part) ==
                IDENTITY_SAME)
            return true;
    return false;
}

static void add_faults(struct faults *faults, size_t run)
{
    const struct table *table = &faults->signoff->runs[run].table;
    struct signoff_history *history = &faults->signoff->judge.result->history;
    EACH (finding, &table->result->findings) {
        if (finding->status < STATUS_WARN)
            continue;
        AUTO_FREE char *key = finding_key(finding);
        bool is_new = !json_object_get(faults->repairs, key);
        if (is_new) {
            json_object_set_new_nocheck(faults->repairs, key, json_integer((json_int_t)history->repairs.count));
            *PUSH(&history->repairs) = (struct repair){.cause = xstrdup(finding->cause),
                                                       .check = xstrdup(finding->check),
                                                       .node = xstrdup(finding->node),
                                                       .device = xstrdup(finding->device)};
        }
        struct fault fault = {finding, table_part_of(table, finding), run, (size_t)json_get_int(faults->repairs, key),
                              .soak_s = finding->soak_s};
        struct repair *repair = &history->repairs.at[fault.repair];
        suspect_open(&fault.suspect, faults->signoff, run, finding);
        if (!is_new && !(fault.soak_s > 0) && has_come_back(faults, &fault))
            fault.soak_s = soak_to_clear_s(NAN);
        repair->status = MAX(repair->status, finding->status);
        repair->cleared_by = UNKNOWN;
        add_event(repair, run, RETEST_FOUND, finding->evidence);
        *PUSH(&faults->all) = fault;
    }
}

/* An intermittent fault goes with its part. This is its new place, once its old one has passed; or NULL. */
static const struct part *moved_part(const struct fault *fault)
{
    return fault->soak_s > 0 && fault->retested && suspect_has_moved(&fault->suspect) ? fault->suspect.latest.part
                                                                                      : NULL;
}

static char *why_part_not_retested(const struct fault *fault, struct attempt *attempt, int check)
{
    if (fault->part->kind != PART_CLUSTER)
        return why_not_passed(&attempt->rerun, fault->part, check);
    if (!(attempt->cluster_known & 1U << check))
        attempt->why_not_cluster[check] = why_not_passed(&attempt->rerun, fault->part, check);
    attempt->cluster_known |= 1U << check;
    return xstrdup(attempt->why_not_cluster[check]);
}

static char *why_not_retested(const struct fault *fault, struct attempt *attempt)
{
    const struct finding *finding = fault->finding;
    const struct table *later = &attempt->rerun.later->table;
    int check = check_named(finding->check);
    /* What a run that ended early did not test is in its table. */
    if (check < 0) {
        const struct finding *ending = table_cell(later, &later->cluster, UNKNOWN).finding;
        return ending ? xformat("did not run to its end (%s)", ending->cause) : NULL;
    }
    char *why = why_part_not_retested(fault, attempt, check);
    if (why || finding->status > STATUS_WARN)
        return why;
    const struct part *again[] = {rerun_successor(&attempt->rerun, fault->part), &later->cluster};
    for (size_t i = 0; i < COUNT_OF(again); i++)
        EACH (index, &again[i]->findings)
            if (streq(later->result->findings.at[*index].cause, finding->cause) &&
                later->result->findings.at[*index].status >= STATUS_WARN)
                return xformat("found %s", finding->cause);
    return NULL;
}

static json_t *index_figures(const struct result *result)
{
    AUTO_METRICS metrics = {0};
    json_t *figures = json_object();
    result_metrics(result, &metrics);
    EACH (metric, &metrics) {
        AUTO_FREE char *part = part_name(metric->node, metric->device), *title = metric_title(metric),
                       *words = xformat("%s is %s %s", title, figure_label(metric->value).text,
                                        metric_descriptions[metric->kind].unit);
        if (!isnan(metric->least_change))
            json_group_add(json_member(figures, metric->check), part, json_text(words));
    }
    return figures;
}

static char *words_of_clearing(struct faults *faults, const struct fault *fault, enum clearance by, size_t run)
{
    const struct finding *finding = fault->finding;
    struct text words = {0};
    if (!finding->check)
        return xstrdup("ran to its end");
    text_add(&words, "passed %s", finding->check);
    if (by == CLEARED_BY_NEW_PART)
        text_add(&words, " with a new part");
    else if (by == CLEARED_BY_SOAK)
        text_add(&words, " with the same part, which also passed a soak of %s or more",
                 seconds_label(fault->soak_s).text);
    /* Rates say nothing of a fault that comes and goes. */
    if (fault->soak_s > 0)
        return text_take(&words);
    faults->figures = faults->figures ? faults->figures : index_figures(faults->signoff->runs[run].result);
    AUTO_FREE char *part = part_name(finding->node, finding->device);
    const json_t *of_check = json_object_get(faults->figures, finding->check),
                 *figures = json_object_get(of_check, part);
    if (!figures)
        figures = json_object_get(of_check, finding->node ? finding->node : "");
    for (size_t i = 0; i < MIN(json_array_size(figures), MOST_FIGURES_TOLD); i++)
        text_add(&words, "%s the %s", i ? ";" : ":", json_string_value(json_array_get(figures, i)));
    return text_take(&words);
}

/* Such as a cable's serial number. */
static void note_changes(const struct faults *faults, const struct fault *fault, size_t run, struct repair *repair)
{
    const char *node = fault->finding->node ? fault->finding->node : "";
    AUTO_JSON *before = json_object(), *after = json_object();
    json_t *sides[] = {before, after};
    const size_t runs[] = {fault->run, run};
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        if (json_is_null(json_array_get(faults->traits, runs[side])))
            json_array_set_new(faults->traits, runs[side], result_versions(faults->signoff->runs[runs[side]].result));
        const json_t *traits = json_array_get(faults->traits, runs[side]);
        json_object_set(sides[side], "", json_object_get(traits, ""));
        json_object_set_nocheck(sides[side], node, json_object_get(traits, node));
    }
    changes_free(&repair->changes);
    versions_compare(before, after, &repair->changes);
}

/* NULL if either attempt clears the fault, and otherwise the first one's reason. */
static char *retest_fault(struct fault *fault, struct attempt attempts[2], enum clearance *by)
{
    char *why = why_not_retested(fault, &attempts[0]);
    AUTO_FREE char *why_else = why && fault->run ? why_not_retested(fault, &attempts[1]) : NULL;
    fault->retested |= !why || (fault->run && !why_else);
    *by = fault->suspect.replaced ? CLEARED_BY_NEW_PART : fault->soak_s > 0 ? CLEARED_BY_SOAK : CLEARED_BY_RETEST;
    for (size_t i = 0; i < 2 && *by == CLEARED_BY_SOAK; i++)
        fault->soaked = fault->soaked || suspect_is_soaked(&fault->suspect, &attempts[i].rerun, fault->soak_s);
    if (!fault->retested)
        return why;
    free(why);
    if (*by != CLEARED_BY_SOAK || fault->soaked)
        return NULL;
    return xformat("shows no new part and no soak of %s or more under the load that showed the fault. This fault comes "
                   "and goes, so it needs one of the two",
                   seconds_label(fault->soak_s).text);
}

/* A fault that a retest found is cleared on the first run's terms with all that the retest made stricter, which are
 * those of `--retest` on the sign-off. It is also cleared on that retest's own terms. */
static void open_attempts(const struct signoff *signoff, size_t earlier, size_t later, struct attempt attempts[2])
{
    const struct run *runs = signoff->runs;
    AUTO_JSON *raised = json_deep_copy(runs[0].terms);
    terms_raise(raised, runs[earlier].terms, runs[0].lacking_lines);
    attempts[0] = attempts[1] = (struct attempt){.rerun = {.earlier = &runs[earlier], .later = &runs[later]}};
    terms_compare(raised, runs[later].terms, &attempts[0].rerun.terms);
    terms_compare(runs[earlier].terms, runs[later].terms, &attempts[1].rerun.terms);
}

static void close_attempt(struct attempt *attempt)
{
    terms_change_free(&attempt->rerun.terms);
    for (int check = 0; check < check_count; check++)
        free(attempt->why_not_cluster[check]);
}

/* A new part in the old place has to pass itself. */
static void follow_part(const struct signoff *signoff, struct fault *fault, size_t run)
{
    bool was_replaced = fault->suspect.replaced;
    suspect_follow(&fault->suspect, signoff, run);
    if (fault->suspect.replaced && !was_replaced && !suspect_has_moved(&fault->suspect))
        fault->retested = false;
}

static void retest_faults(struct faults *faults, size_t earlier, size_t run, const json_t *found_again)
{
    struct attempt attempts[2];
    open_attempts(faults->signoff, earlier, run, attempts);
    EACH (fault, &faults->all) {
        if (fault->cleared || fault->run != earlier)
            continue;
        struct repair *repair = &faults->signoff->judge.result->history.repairs.at[fault->repair];
        enum clearance by;
        follow_part(faults->signoff, fault, run);
        AUTO_FREE char *why = retest_fault(fault, attempts, &by), *key = finding_key(fault->finding);
        fault->cleared = !why;
        if (fault->cleared) {
            AUTO_FREE char *words = words_of_clearing(faults, fault, by, run);
            add_event(repair, run, RETEST_CLEARED, words);
            note_changes(faults, fault, run, repair);
            repair->cleared_by = (int)by;
        } else if (!json_object_get(found_again, key)) {
            add_event(repair, run, RETEST_NOT_CLEARED, why);
        }
    }
    close_attempt(&attempts[0]);
    close_attempt(&attempts[1]);
}

/* Some faults show only against healthy nodes, so those have to outnumber the suspects as far as there are any. */
static bool lacks_partners(const struct faults *faults, size_t run)
{
    AUTO_JSON *healthy = json_object();
    size_t partners = 0, suspects = 0;
    for (size_t earlier = 0; earlier < run; earlier++)
        EACH (node, &faults->signoff->runs[earlier].result->nodes)
            if (node->probed)
                json_object_set_new_nocheck(healthy, node->name, json_true());
    EACH (fault, &faults->all) {
        const struct part *moved = moved_part(fault);
        if (!fault->cleared && fault->finding->node && fault->finding->status >= STATUS_INCOMPLETE)
            json_object_del(healthy, moved ? moved->node : fault->finding->node);
    }
    EACH (node, &faults->signoff->runs[run].result->nodes)
        if (node->probed)
            ++*(json_object_get(healthy, node->name) ? &partners : &suspects);
    return partners < MIN(json_object_size(healthy), MAX(suspects + 1, 2));
}

static void follow_run(struct faults *faults, size_t run)
{
    AUTO_JSON *found_again = json_object();
    faults->signoff->runs[run].lacks_partners = lacks_partners(faults, run);
    json_array_append_new(faults->traits, json_null());
    EACH (finding, &faults->signoff->runs[run].result->findings) {
        AUTO_FREE char *key = finding_key(finding);
        if (finding->status >= STATUS_WARN)
            json_object_set_new_nocheck(found_again, key, json_true());
    }
    for (size_t earlier = 0; earlier < run; earlier++)
        retest_faults(faults, earlier, run, found_again);
    json_decref(faults->figures);
    faults->figures = NULL;
    add_faults(faults, run);
}

static struct finding *copy_finding(struct result *joined, const struct finding *finding)
{
    struct finding *copy = PUSH(&joined->findings);
    shape_copy(&finding_shape, copy, finding);
    return copy;
}

static void keep_open_at(const struct signoff *signoff, const struct fault *fault, double soak_s,
                         const struct part *place)
{
    struct finding *finding = copy_finding(signoff->judge.result, fault->finding);
    if (soak_s > 0)
        finding_ask_for_soak(finding, soak_s);
    if (!place)
        return;
    AUTO_FREE char *before = part_label(fault->part),
                   *evidence =
                       xformat("%s. That was on %s, whose hardware has been moved here", finding->evidence, before);
    replace_string(&finding->evidence, evidence);
    replace_string(&finding->node, place->node);
    replace_string(&finding->device, fault->part->name ? place->name : NULL);
}

static void keep_open(const struct signoff *signoff, const struct fault *fault, double soak_s, bool shown)
{
    const struct suspect *suspect = &fault->suspect;
    const char *told = NULL;
    if (shown || moved_part(fault))
        keep_open_at(signoff, fault, soak_s, moved_part(fault));
    EACH (carrier, &suspect->carriers) {
        if (fault->soak_s > 0 && carrier_has_left(suspect, carrier) && !streq(told, carrier->place->node)) {
            keep_open_at(signoff, fault, soak_s, carrier->place);
            told = carrier->place->node;
        }
    }
}

/* A fault that names no node has to be retested with the nodes in the order that showed it. */
static void keep_order(const struct faults *faults)
{
    EACH (fault, &faults->all) {
        int check = check_named(fault->finding->check);
        if (fault->retested || fault->part->kind != PART_CLUSTER || fault->finding->status < STATUS_INCOMPLETE ||
            check < 0 || !check_is(check, CHECK_BETWEEN_NODES))
            continue;
        string_list *order = &faults->signoff->judge.result->request.nodes, before = *order;
        AUTO_JSON *placed = json_object();
        const string_list *lists[] = {&faults->signoff->runs[fault->run].result->request.nodes, &before};
        *order = (string_list){0};
        for (size_t i = 0; i < COUNT_OF(lists); i++)
            EACH (name, lists[i])
                if (!json_count_up(placed, *name, 1))
                    strings_add(order, *name);
        strings_free(&before);
        return;
    }
}

/* Of the same finding from several runs, the latest is shown, unless an earlier one is graver. */
static void keep_open_faults(const struct faults *faults)
{
    struct signoff *signoff = faults->signoff;
    struct result *joined = signoff->judge.result;
    struct open_repair {
        const struct fault *shown;
        double soak_s;
    };
    AUTO_FREE struct open_repair *open = xcalloc(joined->history.repairs.count + 1, sizeof *open);
    AUTO_JSON *terms = json_deep_copy(signoff->runs->terms);
    size_t raised_by = 0;
    EACH (fault, &faults->all) {
        struct open_repair *repair = &open[fault->repair];
        if (fault->cleared)
            continue;
        if (!repair->shown || moved_part(repair->shown) ||
            (!moved_part(fault) && fault->finding->status >= repair->shown->finding->status))
            repair->shown = fault;
        repair->soak_s = fmax(repair->soak_s, fault->soaked ? 0 : fault->soak_s);
        if (fault->run > raised_by && result_status(joined, fault->finding->status) >= STATUS_INCOMPLETE)
            terms_raise(terms, signoff->runs[raised_by = fault->run].terms, signoff->runs->lacking_lines);
    }
    if (raised_by)
        terms_apply(terms, &joined->request);
    EACH (fault, &faults->all)
        if (!fault->cleared)
            keep_open(signoff, fault, open[fault->repair].soak_s, fault->run == open[fault->repair].shown->run);
    EACH (repair, &joined->history.repairs) {
        repair->cleared = !open[repair - joined->history.repairs.at].shown;
        repair->cleared_by = repair->cleared ? repair->cleared_by : UNKNOWN;
    }
}

static void keep_notes(struct signoff *signoff)
{
    AUTO_JSON *noted = json_object();
    for (size_t run = 0; run < signoff->count; run++) {
        EACH (finding, &signoff->runs[run].result->findings) {
            AUTO_FREE char *key = finding_key(finding);
            if (finding->status < STATUS_WARN && !json_count_up(noted, key, 1))
                copy_finding(signoff->judge.result, finding);
        }
    }
}

void signoff_follow_faults(struct signoff *signoff)
{
    AUTO_JSON *repairs = json_object(), *traits = json_array();
    struct faults faults = {signoff, .repairs = repairs, .traits = traits};
    for (size_t run = 0; run < signoff->count; run++)
        follow_run(&faults, run);
    keep_open_faults(&faults);
    keep_order(&faults);
    keep_notes(signoff);
    EACH (fault, &faults.all)
        suspect_close(&fault->suspect);
    list_free(&faults.all);
}
