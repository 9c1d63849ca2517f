#include "cli/help.h"

#include <string.h>

#include "cli/arguments.h"

enum { FLAG_WIDTH = 30, HELP_COLUMN = FLAG_WIDTH + 3, LINE_WIDTH = 120 };

static void list_flags(int command, bool common, help_row_list *rows)
{
    const char *heading = NULL;
    for (const struct flag *flag = flags; flag < flags + flag_count; flag++) {
        if (!flag->commands)
            heading = flag->help;
        else if ((flag->commands & command) && flag->path && flag_is_common(flag, command) == common)
            *PUSH(rows) = (struct help_row){common ? "Common flags" : heading, flag};
    }
}

void help_list_flags(int command, help_row_list *rows)
{
    list_flags(command, true, rows);
    size_t common_count = rows->count;
    list_flags(command, false, rows);
    if (rows->count == common_count)
        EACH (row, rows)
            row->heading = "Flags";
}

static void describe_flag(const struct flag *flag, struct text *out)
{
    AUTO_TEXT help = {0};
    text_add(&help, "%s", flag->help);
    if (help.data[help.length - 1] == ':') {
        const char *const *choices = flag_field(flag)->choices;
        for (size_t i = 0; choices[i]; i++)
            text_add(&help, "%s %s", i ? "," : "", choices[i]);
    }
    char short_form[] = {'-', flag->letter, ',', '\0'};
    AUTO_FREE char *form =
        xformat("%3s --%s %s", flag->letter ? short_form : "", flag->name, flag->value ? flag->value : "");
    text_add(out, "  %-*s ", FLAG_WIDTH, form);
    text_add_wrapped(out, help.data, MAX(HELP_COLUMN, (int)strlen(form) + 3), HELP_COLUMN, LINE_WIDTH);
}

void help_describe_flags(int command, struct text *out)
{
    AUTO(list_free) help_row_list rows = {0};
    help_list_flags(command, &rows);
    EACH (row, &rows) {
        if (row == rows.at || !streq(row->heading, row[-1].heading))
            text_add(out, "%s%s:\n", row == rows.at ? "" : "\n", row->heading);
        describe_flag(row->flag, out);
    }
    text_add(out, "\n");
}
