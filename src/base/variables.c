#include "base/variables.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static char **variable_find(const string_list *variables, const char *name)
{
    EACH (variable, variables)
        if (starts_with(*variable, name) && (*variable)[strlen(name)] == '=')
            return variable;
    return NULL;
}

const char *variable_get(const string_list *variables, const char *name)
{
    char **variable = variable_find(variables, name);
    return variable ? *variable + strlen(name) + 1 : NULL;
}

void variable_set(string_list *variables, const char *name, const char *value)
{
    char *setting = xformat("%s=%s", name, value);
    char **variable = variable_find(variables, name);
    if (!variable)
        variable = PUSH(variables);
    free(*variable);
    *variable = setting;
}

void variable_unset(string_list *variables, const char *name)
{
    char **variable = variable_find(variables, name);
    if (!variable)
        return;
    free(*variable);
    variables->count--;
    memmove(variable, variable + 1, (size_t)(variables->at + variables->count - variable) * sizeof *variable);
}
