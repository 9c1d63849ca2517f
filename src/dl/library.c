#include "dl/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

static void split_variable(const char *name, string_list *pieces)
{
    const char *value = getenv(name);
    split(value ? value : "", ":", pieces);
}

/* An installation prefix: a virtual environment, a conda environment, ~/.local or /usr/local. */
static void add_prefix(const struct library_search *search, const char *prefix, string_list *paths)
{
    if (!prefix || !*prefix)
        return;
    if (search->pip_folder) {
        AUTO_FREE char *pattern = xformat("lib*/python3*/*-packages/%s/%s", search->pip_folder, search->soname);
        file_glob(prefix, pattern, paths);
    }
    AUTO_FREE char *plain = xformat("lib/%s", search->soname);
    file_glob(prefix, plain, paths);
}

/* The installation prefix of a Python. A name with no slash is looked up in PATH, as the user's shell would do. */
static char *python_prefix(const char *name)
{
    const char *last = name ? strrchr(name, '/') : NULL, *home = getenv("HOME");
    bool at_home = last && home && starts_with(name, "~/");
    if (last)
        return xformat("%s%.*s/..", at_home ? home : "", (int)(last - name) - at_home, name + at_home);
    AUTO(strings_free) string_list folders = {0};
    split_variable("PATH", &folders);
    for (size_t i = 0; name && i < folders.count; i++) {
        AUTO_FREE char *python = xformat("%s/%s", folders.at[i], name);
        if (access(python, X_OK) == 0)
            return xformat("%s/..", folders.at[i]);
    }
    return NULL;
}

static void list_candidates(const struct library_search *search, string_list *paths)
{
    AUTO(strings_free) string_list folders = {0}, packages = {0};
    split_variable("LD_LIBRARY_PATH", &folders);
    EACH (folder, &folders)
        file_glob(*folder, search->soname, paths);

    AUTO_FREE char *home = getenv("HOME") ? xformat("%s/.local", getenv("HOME")) : NULL;
    AUTO_FREE char *python = python_prefix("python3"), *planned = python_prefix(getenv("SHAKEDOWN_PYTHON"));
    if (search->pip_folder) {
        AUTO_FREE char *pattern = xformat("%s/%s", search->pip_folder, search->soname);
        split_variable("PYTHONPATH", &packages);
        EACH (folder, &packages)
            file_glob(*folder, pattern, paths);
        add_prefix(search, planned, paths);
        add_prefix(search, getenv("VIRTUAL_ENV"), paths);
        add_prefix(search, getenv("CONDA_PREFIX"), paths);
        add_prefix(search, home, paths);
        add_prefix(search, python, paths);
        add_prefix(search, "/usr/local", paths);
    }
    strings_add(paths, search->soname);
    add_prefix(search, getenv("CONDA_PREFIX"), paths);
    for (size_t i = 0; search->also && search->also[i]; i++)
        file_glob(search->also[i], search->soname, paths);
    if (search->pip_folder) {
        add_prefix(search, "/opt/conda", paths);
        add_prefix(search, "/opt/venv", paths);
    }
}

static void *open_library(const struct library_search *search, struct error *err)
{
    AUTO(strings_free) string_list paths = {0};
    const char *chosen = getenv(search->variable);
    if (chosen && *chosen)
        strings_add(&paths, chosen);
    else
        list_candidates(search, &paths);
    EACH (path, &paths) {
        void *handle = dlopen(*path, RTLD_NOW | RTLD_LOCAL);
        if (handle)
            return handle;
        const char *reason = dlerror();
        /* If a file exists and does not load, training would fail on it too. So report it, and do not try the next. */
        if (strchr(*path, '/') || !starts_with(reason, search->soname)) {
            error_set(err, search->cause, "cannot load %s: %s", search->soname, reason);
            return NULL;
        }
    }
    error_set(err, search->cause, "%s is not in LD_LIBRARY_PATH%s or the system's folders", search->soname,
              search->pip_folder ? ", a pip or conda environment" : "");
    return NULL;
}

bool library_load(const struct library_search *search, const struct library_call *calls, void *table, char *path,
                  size_t path_size, struct error *err)
{
    void *handle = open_library(search, err);
    if (!handle)
        return false;
    struct link_map *map = NULL;
    snprintf(path, path_size, "%s", dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : search->soname);
    for (const struct library_call *call = calls; call->name; call++) {
        void *address = dlsym(handle, call->name);
        if (!address && !call->optional)
            return FAIL_AS(err, search->cause, "%s is too old: it has no %s", path, call->name);
        memcpy((char *)table + call->offset, &address, sizeof address);
    }
    return true;
}
