#include "cli/complete.h"

#include <ctype.h>
#include <string.h>

#include "base/regex.h"
#include "cli/flags.h"

void complete_offer(const char *typed, const char *word, const char *meaning, struct text *out)
{
    if (starts_with(word, typed))
        text_add(out, "%s%s%s\n", word, meaning ? "\t" : "", meaning ? meaning : "");
}

static void add_choices(const char *const *choices, string_list *values)
{
    for (; choices && *choices; choices++)
        strings_add(values, *choices);
}

static void add_causes(string_list *values)
{
    AUTO(catalog_free) struct catalog catalog = {0};
    struct error ignored;
    catalog_load(&catalog, &ignored);
    EACH (cause, &catalog.causes)
        strings_add(values, cause->name);
}

/* From the way that the help writes a value: "N|all", "DIR|FILE,...", "[CAUSE]". */
static void add_values_of_form(const char *form, string_list *values, struct text *out)
{
    static const char *const files[] = {"FILE", "LOG", "PATH", NULL};
    AUTO(strings_free) string_list names = {0};
    split(form, " |,.[]", &names);
    bool any_file = false;
    EACH (name, &names) {
        any_file |= name_index(files, *name) >= 0;
        if (streq(*name, "COLLECTIVE"))
            add_choices(collective_names, values);
        else if (streq(*name, "CAUSE"))
            add_causes(values);
        else if (islower((unsigned char)**name) || (isdigit((unsigned char)**name) && names.count > 1))
            strings_add(values, *name);
    }
    if (any_file || strings_have(&names, "DIR"))
        text_add(out, any_file ? ":files\n" : ":folders\n");
    else if (streq(form, "LIST"))
        text_add(out, ":hosts\n");
}

/* A help that opens with "local, ssh or slurm". */
static void add_values_of_help(const char *help, string_list *values)
{
    struct regex *list = regex_literal("^([a-z]+(?:, [a-z]+)+) or ([a-z]+)(?: \\(|$)");
    bool found = regex_find(list, help);
    for (unsigned group = 1; found && group <= 2; group++) {
        AUTO_FREE char *words = regex_text(list, group);
        split(words, ", ", values);
    }
    regex_destroy(list);
}

/* The first `kept` characters of `typed` come before the value. */
static void offer_values(const string_list *values, const char *typed, size_t kept, struct text *out)
{
    EACH (value, values) {
        AUTO_FREE char *word = xformat("%.*s%s", (int)kept, typed, *value);
        complete_offer(typed, word, NULL, out);
    }
}

static void complete_value(const struct flag_view *flag, const char *typed, size_t kept, struct text *out)
{
    AUTO(strings_free) string_list values = {0};
    if (flag->field->choices)
        add_choices(flag->field->choices, &values);
    else if (streq(flag->name, "suite"))
        catalog_names("suites", &values);
    else if (streq(flag->name, "platform") && strpbrk(typed, "/."))
        text_add(out, ":files\n");
    else if (streq(flag->name, "platform"))
        catalog_names("platforms", &values);
    else
        add_values_of_form(flag->value, &values, out);
    if (!values.count)
        add_values_of_help(flag->help, &values);
    const char *comma = flag->field->list ? strrchr(typed, ',') : NULL;
    offer_values(&values, typed, comma ? (size_t)(comma + 1 - typed) : kept, out);
}

/* The flag with a value that the first `length` characters of `word` name, or NULL. */
static const struct flag_view *flag_with_value(const flag_view_list *flags, const char *word, size_t length)
{
    AUTO_FREE char *name = xstrndup(word, length);
    EACH (flag, flags)
        if (flag->value && ((starts_with(name, "--") && streq(name + 2, flag->name)) ||
                            (length == 2 && name[0] == '-' && name[1] == flag->letter)))
            return flag;
    return NULL;
}

/* What follows "Usage: shakedown COMMAND". False if it takes none. */
static bool complete_operand(const char *about, const char *typed, struct text *out)
{
    struct regex *usage = regex_literal("^Usage: shakedown \\S+(.*?)(?: \\[FLAGS\\])?\\n");
    AUTO_FREE char *form = regex_find(usage, about) ? regex_text(usage, 1) : NULL;
    regex_destroy(usage);
    if (!form || !*form)
        return false;
    AUTO(strings_free) string_list values = {0};
    add_values_of_form(form, &values, out);
    offer_values(&values, typed, 0, out);
    return true;
}

void complete_call(int command, const char *about, int count, char **words, struct text *out)
{
    AUTO(list_free) flag_view_list flags = {0};
    flags_view(command, &flags);
    const char *typed = words[count - 1], *before = count > 1 ? words[count - 2] : "", *equals = strchr(typed, '=');
    const struct flag_view *apart = flag_with_value(&flags, before, strlen(before)),
                           *joined = equals ? flag_with_value(&flags, typed, (size_t)(equals - typed)) : NULL;
    if (apart) {
        complete_value(apart, typed, 0, out);
    } else if (joined) {
        complete_value(joined, typed, (size_t)(equals + 1 - typed), out);
    } else if (*typed == '-' || !complete_operand(about, typed, out)) {
        EACH (flag, &flags) {
            AUTO_FREE char *word = xformat("--%s", flag->name);
            complete_offer(typed, word, flag->help, out);
        }
    }
}
