/* The libraries of --libs. The command reads them in pieces, the lead passes each piece to every agent, and the agent
 * puts them in a folder that its workers search first. So they cross the operator's connection once.
 *
 * A piece is {name, data} to add to a file, {name, link}, or {done}. The first also has `bytes`, the sum of all,
 * and `mark`, a random number for the folder's name. */
#pragma once

#include "agent/cleanup.h"

/* The command's side. */
struct library_files {
    char *folder;
    string_list names;
    int64_t bytes;
    size_t next;
    int64_t offset;
};

bool library_files_list(struct library_files *files, const char *folder, struct error *err);
/* The next piece, or for `first` the first again. NULL with an error. */
json_t *library_files_piece(struct library_files *files, bool first, struct error *err);
void library_files_free(struct library_files *files);

/* The agent's side. */
struct lib_cache {
    struct cleanup *cleanup;
    char *path; /* NULL before the first piece */
};

bool lib_cache_add(struct lib_cache *lib_cache, const json_t *piece, struct error *err);
void lib_cache_remove(struct lib_cache *lib_cache);
