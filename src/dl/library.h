/* Finding and loading a shared library at run time, and looking up its calls. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct library_search {
    const char *soname;
    const char *variable;   /* an environment variable with the path of the file. If it is set, nothing else is tried */
    const char *pip_folder; /* under site-packages, or NULL */
    const char *const *also; /* folders to try last; ends with NULL */
    const char *cause;       /* of the error when it can't be loaded */
};

struct library_call {
    const char *name;
    size_t offset; /* of its pointer in the table of calls */
    bool optional; /* newer than the oldest release that we support; its pointer may be NULL */
};

/* Loads the library that the user's training would load. It tries the variable, LD_LIBRARY_PATH, the active Python or
 * conda environment, the system, and other usual places, in that order. It fills `table` and `path`. The library stays
 * loaded. */
bool library_load(const struct library_search *search, const struct library_call *calls, void *table, char *path,
                  size_t path_size, struct error *err);

/* A library's header lists its calls in a macro, each as X(result, name, parameters). With LIBRARY_POINTER as X, the
 * list declares a structure's members. With LIBRARY_NEEDED or LIBRARY_OPTIONAL, it fills an array of `struct
 * library_call` for that structure, which the file must name `library_table` with a typedef. */
#define LIBRARY_POINTER(result, name, parameters) result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
#define LIBRARY_NEEDED(result, name, parameters) {#name, offsetof(library_table, name), false},
#define LIBRARY_OPTIONAL(result, name, parameters) {#name, offsetof(library_table, name), true},

/* A header lists its constants as X(our name, the library's name, value). With this as X, the list fills an enum. */
#define LIBRARY_CONSTANT(ours, theirs, value) ours = (value),
