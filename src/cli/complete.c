#include "cli/complete.h"

#include <ctype.h>
#include <string.h>

#include "base/regex.h"
#include "cli/arguments.h"
#include "cli/help.h"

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

/* Takes the values from a placeholder in the help, such as "N|all", "DIR|FILE,..." or "[CAUSE]". */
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

/* Takes the values from a help such as "the launcher: local, ssh or slurm". */
static void add_values_of_help(const char *help, string_list *values)
{
    struct regex *list = regex_create_or_abort(": ([a-z]+(?:, [a-z]+)+) or ([a-z]+)(?: \\(|$)");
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

static void complete_value(const struct flag *flag, const char *typed, size_t kept, struct text *out)
{
    AUTO(strings_free) string_list values = {0};
    if (flag_field(flag)->choices)
        add_choices(flag_field(flag)->choices, &values);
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
    const char *comma = flag_field(flag)->list ? strrchr(typed, ',') : NULL;
    offer_values(&values, typed, comma ? (size_t)(comma + 1 - typed) : kept, out);
}

/* The flag with a value that the first `length` characters of `word` name, or NULL. */
static const struct flag *flag_with_value(const help_row_list *rows, const char *word, size_t length)
{
    AUTO_FREE char *name = xstrndup(word, length);
    EACH (row, rows) {
        const struct flag *flag = row->flag;
        if (flag->value && ((starts_with(name, "--") && streq(name + 2, flag->name)) ||
                            (length == 2 && name[0] == '-' && name[1] == flag->letter)))
            return flag;
    }
    return NULL;
}

/* Completes the operand that the usage line shows after the command. False if the command takes none. */
static bool complete_operand(const char *about, const char *typed, struct text *out)
{
    struct regex *usage = regex_create_or_abort("^Usage: shakedown \\S+(.*?)(?: \\[FLAGS\\])?\\n");
    AUTO_FREE char *form = regex_find(usage, about) ? regex_text(usage, 1) : NULL;
    regex_destroy(usage);
    if (!form || !*form)
        return false;
    AUTO(strings_free) string_list values = {0};
    add_values_of_form(form, &values, out);
    offer_values(&values, typed, 0, out);
    return true;
}

void complete_command_line(int command, const char *about, int count, char **words, struct text *out)
{
    AUTO(list_free) help_row_list rows = {0};
    help_list_flags(command, &rows);
    const char *typed = words[count - 1], *before = count > 1 ? words[count - 2] : "", *equals = strchr(typed, '=');
    const struct flag *apart = flag_with_value(&rows, before, strlen(before)),
                      *joined = equals ? flag_with_value(&rows, typed, (size_t)(equals - typed)) : NULL;
    if (apart) {
        complete_value(apart, typed, 0, out);
    } else if (joined) {
        complete_value(joined, typed, (size_t)(equals + 1 - typed), out);
    } else if (*typed == '-' || !complete_operand(about, typed, out)) {
        EACH (row, &rows) {
            AUTO_FREE char *word = xformat("--%s", row->flag->name);
            complete_offer(typed, word, row->flag->help, out);
        }
    }
}
