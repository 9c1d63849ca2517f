#include "node/platform_env.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/program.h"
#include "base/shell.h"
#include "model/plan.h"
#include "node/health.h"
#include "node/net_plugin.h"

static void add_defaults(const struct platform *platform, const struct health *own, struct inventory *node)
{
    EACH (variable, &platform->env) {
        AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
        if (!getenv(name) && !health_value(own, name))
            strings_add(&node->profile, *variable);
    }
}

static void take_variables(const struct platform *platform, const char *printed, struct inventory *node)
{
    AUTO(strings_free) string_list lines = {0};
    split(printed, "\n", &lines);
    EACH (line, &lines) {
        AUTO_FREE char *name = xstrndup(*line, strcspn(*line, "="));
        const char *value = *line + strlen(name);
        /* NCCL_DEBUG* is left out. We set those ourselves, to read from NCCL's log which path it took. */
        if (*value && variable_is_public(name) && !streq(getenv(name), value + 1) && !starts_with(name, "NCCL_DEBUG") &&
            !strings_have(&platform->unset, name))
            variable_set(&node->profile, name, value + 1);
    }
}

static void run_script(const struct platform *platform, double timeout_s, struct inventory *node)
{
    AUTO_TEXT absent = {0};
    EACH (script, &platform->scripts) {
        if (access(script->path, R_OK) != 0) {
            text_add_item(&absent, " or ", "%s", script->path);
            continue;
        }
        AUTO_PROGRAM shell = {.silence_s = timeout_s};
        struct error err;
        words_add(&shell.words, program_exists("bash") ? "bash" : "sh", "-c", ". \"$0\" >&2; exec env", script->path,
                  NULL);
        EACH (variable, &script->env)
            strings_add(&shell.variables, *variable);
        if (program_run(&shell, &err) &&
            (shell.output.length || FAIL(&err, "the script exited, so its variables could not be read"))) {
            take_variables(platform, text_string(&shell.output), node);
            EACH (variable, &script->env) {
                AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
                variable_unset(&node->profile, name);
            }
            return;
        }
        error_prefix(&err, "%s, which sets the variables of the platform %s, failed", script->path, platform->name);
        problem_set(&node->profile_problem, "platform-files-missing", err.message);
        return;
    }
    AUTO_FREE char *detail = xformat("the node has no %s, which sets the variables of the platform %s",
                                     text_string(&absent), platform->name);
    if (absent.length)
        problem_set(&node->profile_problem, "platform-files-missing", detail);
}

static void add_libraries(const struct platform *platform, struct inventory *node)
{
    AUTO_TEXT path = {0};
    EACH (folder, &platform->libraries)
        if (access(*folder, X_OK) == 0)
            text_add_item(&path, ":", "%s", *folder);
    const char *others = variable_get(&node->profile, "LD_LIBRARY_PATH");
    others = others ? others : getenv("LD_LIBRARY_PATH");
    if (path.length && others && *others)
        text_add(&path, ":%s", others);
    if (path.length)
        variable_set(&node->profile, "LD_LIBRARY_PATH", path.data);
}

void platform_env_resolve(const struct platform *platform, double timeout_s, struct inventory *node)
{
    struct health own;
    shape_init(&health_shape, &own);
    health_read_settings(&own);
    add_defaults(platform, &own, node);
    run_script(platform, timeout_s, node);
    add_libraries(platform, node);
    const char *plugin = variable_get(&node->profile, "NCCL_NET_PLUGIN");
    net_plugin_select(platform, plugin ? plugin : health_value(&own, "NCCL_NET_PLUGIN"), timeout_s, node);
    shape_clear(&health_shape, &own);
}
