#include "report/explain.h"

#include <string.h>

static const char *or_nothing(const char *text)
{
    return text ? text : "";
}

static const char *effect_of(const struct cause *cause)
{
    static const char *const effects[] = {[STATUS_SKIP] = "a note",
                                          [STATUS_PASS] = "a note",
                                          [STATUS_WARN] = "a warning",
                                          [STATUS_INCOMPLETE] = "leaves a run incomplete",
                                          [STATUS_FAIL] = "fails a run"};
    return effects[cause->status];
}

static void add_part(struct text *out, const char *label, const char *words, int width)
{
    enum { INDENT = 11 };
    if (!words)
        return;
    text_add(out, "\n  %-*s", INDENT - 2, label);
    text_add_wrapped(out, words, INDENT, INDENT, width);
}

/* `entry` is LAUNCHER=FIX. */
static char *launcher_fix(const char *entry, const char *format)
{
    int length = (int)strcspn(entry, "=");
    return xformat(format, length, entry, entry + length + 1);
}

static void add_cause(struct text *out, const struct cause *cause, enum format format, int width)
{
    enum { DOCS_WIDTH = 120 };
    if (format == FORMAT_TEXT) {
        text_add_plain(out, cause->name);
        text_add(out, " (%s)\n", effect_of(cause));
        add_part(out, "Means", cause->meaning, width);
        add_part(out, "Confirm", cause->confirm, width);
        add_part(out, "Fix", cause->fix, width);
        EACH (entry, &cause->fix_on) {
            AUTO_FREE char *words = launcher_fix(*entry, "With --on %.*s: %s");
            add_part(out, "", words, width);
        }
        return;
    }
    AUTO_FREE char *meaning = xformat("%s (%s)", or_nothing(cause->meaning), effect_of(cause));
    AUTO_FREE char *confirm = xformat("- **Confirm:** %s", or_nothing(cause->confirm)),
                   *fix = xformat("- **Fix:** %s", cause->fix);
    text_add(out, "## %s\n\n", cause->name);
    text_add_wrapped(out, meaning, 0, 0, DOCS_WIDTH);
    text_add(out, "\n");
    if (cause->confirm)
        text_add_wrapped(out, confirm, 0, 2, DOCS_WIDTH);
    text_add_wrapped(out, fix, 0, 2, DOCS_WIDTH);
    EACH (entry, &cause->fix_on) {
        AUTO_FREE char *words = launcher_fix(*entry, "- **Fix with `--on %.*s`:** %s");
        text_add_wrapped(out, words, 0, 2, DOCS_WIDTH);
    }
}

char *explain_render(const struct catalog *catalog, const struct cause *cause, enum format format, int width)
{
    AUTO(strings_free) string_list names = {0};
    AUTO_JSON *all = json_array();
    struct text out = {0};
    EACH (known, &catalog->causes)
        if ((!cause || known == cause) && !strings_have(&names, known->name))
            strings_add(&names, known->name);
    strings_sort(&names);
    if (!cause && format == FORMAT_MARKDOWN)
        text_add(&out,
                 "# Troubleshooting\n\nThis page lists every cause that a finding can have. `shakedown explain CAUSE` "
                 "prints one of them.\nA finding may be more or less severe than its cause usually is. `make docs` "
                 "generates "
                 "this page from\n[data/causes](../data/causes).\n");
    EACH (name, &names) {
        const struct cause *each = catalog_cause(catalog, *name);
        if (format == FORMAT_JSON) {
            json_array_append_new(all, shape_write(&cause_shape, each));
        } else if (cause || format == FORMAT_MARKDOWN) {
            text_add(&out, "%s", cause ? "" : "\n");
            add_cause(&out, each, format, width);
        } else {
            AUTO_FREE char *line = xformat("%-24s %s", *name, or_nothing(each->meaning));
            text_add_wrapped(&out, line, 0, 25, width);
        }
    }
    return format == FORMAT_JSON ? json_document(cause ? json_array_get(all, 0) : all) : text_take(&out);
}
