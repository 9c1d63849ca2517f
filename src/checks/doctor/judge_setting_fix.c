/* How a finding names a variable, and tells the user where to change it. */
#include "base/shell.h"
#include "checks/doctor/judge.h"

char *setting_label(const struct setting *setting)
{
    return xformat("%s=%s%s%s%s", setting->name, setting->value, setting->source ? " (" : "",
                   setting->source ? setting->source : "", setting->source ? ")" : "");
}

void finding_fix_setting(struct finding *finding, const struct setting *setting, const char *name, const char *value)
{
    AUTO_TEXT word = {0}, old = {0};
    shell_add_word(&word, value ? value : "");
    shell_add_word(&old, setting ? setting->name : name);
    if (setting && setting->source && value)
        finding_set_fix(finding, "Change the line at %s to `%s=%s`.", setting->source, name, value);
    else if (setting && setting->source)
        finding_set_fix(finding, "Remove the line at %s.", setting->source);
    else if (!value)
        finding_set_fix(finding, "Run `unset %s`, or remove it from the job's variables.", old.data);
    else if (setting && !streq(setting->name, name))
        finding_set_fix(finding, "Run `unset %s; export %s=%s`, or change it in the job's variables.", old.data, name,
                        word.data);
    else
        finding_set_fix(finding, "Run `export %s=%s`, or set this value in the job's variables.", name, word.data);
}
