#include "node/net_plugin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/program.h"
#include "base/shell.h"

#define DEFAULT_FILE "libnccl-net.so"

static bool file_contains(const char *path, const char *text)
{
    AUTO_FREE char *piece = NULL;
    size_t room = 0;
    bool found = false;
    FILE *file = fopen(path, "rbe");
    while (file && !found && getdelim(&piece, &room, '\0', file) > 0)
        found = !text || strstr(piece, text);
    if (file)
        fclose(file);
    return found;
}

/* Lists the folders in the order in which the dynamic loader searches them. */
static void list_library_folders(const struct inventory *node, double timeout_s, string_list *folders)
{
    const char *path = variable_get(&node->profile, "LD_LIBRARY_PATH");
    path = path ? path : getenv("LD_LIBRARY_PATH");
    split(path ? path : "", ":", folders);

    AUTO_PROGRAM ldconfig = {.silence_s = timeout_s};
    AUTO(strings_free) string_list lines = {0};
    struct error ignored; /* an image may have no cache */
    words_add(&ldconfig.words, "/sbin/ldconfig", "-p", NULL);
    program_run(&ldconfig, &ignored);
    split(text_string(&ldconfig.output), "\n", &lines);
    EACH (line, &lines) {
        const char *start = strstr(*line, "=> /");
        AUTO_FREE char *folder = start ? xstrndup(start + 3, (size_t)(strrchr(start, '/') - start - 3)) : NULL;
        if (folder && !strings_have(folders, folder))
            strings_add(folders, folder);
    }
}

/* The path of the first file with that name that is this plugin, for the caller to free; or NULL. `hidden` is set if
 * the loader would find another file with that name first. */
static char *find_file(const struct net_plugin *plugin, const string_list *folders, const char *name, bool *hidden)
{
    *hidden = false;
    EACH (folder, folders) {
        AUTO_FREE char *path = xformat("%s/%s", *folder, name);
        if (file_contains(path, plugin->contains))
            return xstrdup(path);
        *hidden |= access(path, R_OK) == 0;
    }
    return NULL;
}

/* The value for NCCL_NET_PLUGIN, for the caller to free. It is empty if the variable may stay unset, and NULL if the
 * plugin is missing. A suffix is preferred, because older releases of NCCL do not accept a path. */
static char *find_selection(const struct net_plugin *plugin, const string_list *folders, bool may_stay_unset)
{
    bool hidden, default_hidden;
    AUTO_FREE char *by_default = find_file(plugin, folders, DEFAULT_FILE, &default_hidden);
    if (by_default && !default_hidden && may_stay_unset)
        return xstrdup("");
    EACH (suffix, &plugin->suffixes) {
        AUTO_FREE char *name = xformat("libnccl-net-%s.so", *suffix), *path = find_file(plugin, folders, name, &hidden);
        if (path)
            return xstrdup(hidden ? path : *suffix);
    }
    return xstrdup(by_default);
}

/* Whether the node's own setting is a path to the plugin, which may then be in any folder. */
static bool names_the_file(const struct net_plugin *plugin, const char *value)
{
    AUTO(strings_free) string_list paths = {0};
    split(value ? value : "", ",: ", &paths);
    EACH (path, &paths)
        if (strchr(*path, '/') && file_contains(*path, plugin->contains))
            return true;
    return false;
}

void net_plugin_select(const struct platform *platform, const char *own, double timeout_s, struct inventory *node)
{
    const struct net_plugin *plugin = &platform->net_plugin;
    AUTO(strings_free) string_list folders = {0};
    if (!plugin->name || (own && !strcasecmp(own, "none")) || names_the_file(plugin, own))
        return;
    list_library_folders(node, timeout_s, &folders);
    AUTO_FREE char *selection = find_selection(plugin, &folders, !own);
    if (selection && *selection && (!own || strings_have(&plugin->replaces, own)))
        variable_set(&node->profile, "NCCL_NET_PLUGIN", selection);
    if (selection || node->profile_problem.cause)
        return;
    AUTO_FREE char *detail =
        xformat("%s was not found in any library folder. NCCL needs it to use the network of the platform %s",
                plugin->name, platform->name);
    problem_set(&node->profile_problem, "net-plugin-missing", detail);
}
