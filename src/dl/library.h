/* Finding and loading a shared library at run time, and looking up its calls. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct library_search {
    const char *soname;
    const char *variable;    /* names the file itself; if it is set, nothing else is tried */
    const char *pip_folder;  /* under site-packages, or NULL */
    const char *const *also; /* folders to try last; ends with NULL */
    const char *cause;       /* of the error when it can't be loaded */
};

struct library_call {
    const char *name;
    size_t offset; /* of its pointer in the table of calls */
    bool optional; /* newer than the oldest release that we support; its pointer may be NULL */
};

/* Tries the variable, LD_LIBRARY_PATH, the active Python or conda environment, the system, and other usual places, in
 * that order: the one that the user's training would load. Fills `table` and `path`. The library stays loaded. */
bool library_load(const struct library_search *search, const struct library_call *calls, void *table, char *path,
                  size_t path_size, struct error *err);

/* Each vendor header lists its calls as X(result, name, parameters), in a macro. */
#define LIBRARY_POINTER(result, name, parameters) result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
