#include "model/records/comparison.h"

#include <inttypes.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"

#define SHIFT(...) FIELD(struct metric_change, __VA_ARGS__)
static const struct shape shift_shape = {
    .size = sizeof(struct metric_change),
    .fields = SHAPE_FIELDS(
        FIELD_AS("metric", struct metric_change, kind, CHOICE, .must_be_known = true, .choices = metric_kind_names),
        SHIFT(check, TEXT), SHIFT(test, TEXT, .must_be_known = true), SHIFT(node, TEXT), SHIFT(device, TEXT),
        SHIFT(parts, INT), SHIFT(bytes, BYTES), SHIFT(before, REAL), SHIFT(after, REAL), SHIFT(allowed, REAL),
        SHIFT(worse, BOOL), SHIFT(status, CHOICE, .choices = status_names)),
};

#define CHANGE(...) FIELD(struct version_change, __VA_ARGS__)
const struct shape change_shape = {
    .size = sizeof(struct version_change),
    .fields = SHAPE_FIELDS(CHANGE(name, TEXT, .must_be_known = true), CHANGE(before, TEXT), CHANGE(after, TEXT),
                           CHANGE(nodes, TEXT, .list = true), CHANGE(parts, TEXT, .list = true)),
};

#define COMPARISON(...) FIELD(struct comparison, __VA_ARGS__)
const struct shape comparison_shape = {
    .size = sizeof(struct comparison),
    .fields = SHAPE_FIELDS(COMPARISON(before, TEXT), COMPARISON(after, TEXT),
                           COMPARISON(verdict, CHOICE, .choices = status_names), COMPARISON(summary, TEXT),
                           COMPARISON(figures, INT), COMPARISON(shifts, RECORD, .list = true, .shape = &shift_shape),
                           COMPARISON(failures, TEXT, .list = true), COMPARISON(unmatched, TEXT, .list = true),
                           COMPARISON(changes, RECORD, .list = true, .shape = &change_shape)),
};

void comparison_free(struct comparison *comparison)
{
    shape_clear(&comparison_shape, comparison);
}

void changes_free(change_list *changes)
{
    EACH (change, changes)
        shape_clear(&change_shape, change);
    list_free(changes);
}

double shift_share(const struct metric_change *shift)
{
    return 1 - fmin(shift->before, shift->after) / fmax(shift->before, shift->after);
}

char *shift_words(const struct metric_change *shift)
{
    const struct metric_description *kind = &metric_descriptions[shift->kind];
    struct text words = {0};
    text_add(&words, "%s of %s", kind->words, shift->test);
    if (shift->bytes > 0)
        text_add(&words, ", at %s,", bytes_label(shift->bytes).text);
    text_add(&words, " went from %s to %s", metric_label(shift->kind, shift->before).text,
             metric_label(shift->kind, shift->after).text);
    if (shift->parts > 1)
        text_add(&words, " (the median of %" PRId64 " parts)", shift->parts);
    text_add(&words, ", %s %s; normal noise is up to %.0f%%", percent_label(shift_share(shift), 1).text,
             shift->worse ? "worse" : "better", 100 * shift->allowed);
    return text_take(&words);
}

char *change_words(const struct version_change *change)
{
    AUTO_FREE char *parts = hostlist_compress(&change->parts);
    return xformat("%s%s%s went from %s to %s", change->name, *parts ? " of " : "", parts,
                   change->before ? change->before : "unset", change->after ? change->after : "unset");
}
