/* Copies the libraries of --libs to the nodes. The command reads them in chunks, and the lead passes each chunk to
 * every agent, so they cross the operator's connection only once. The agent stores them where its workers search first.
 */
#pragma once

#include "agent/cleanup.h"

/* The command's side. */
struct library_files {
    char *folder;
    string_list names;
    int64_t bytes;
    size_t next;    /* the index of the file that is being sent */
    int64_t offset; /* in that file */
};

bool library_files_list(struct library_files *files, const char *folder, struct error *err);
/* Makes a MESSAGE_CHUNK of the next chunk, or with `first` starts over. Clear the message even if this fails. */
bool library_files_read_chunk(struct library_files *files, bool first, struct message *message, struct error *err);
void library_files_free(struct library_files *files);

/* The agent's side. */
struct lib_cache {
    struct cleanup *cleanup;
    char *path; /* NULL before the first chunk */
};

bool lib_cache_add(struct lib_cache *lib_cache, const struct chunk_message *chunk, struct error *err);
void lib_cache_remove(struct lib_cache *lib_cache);
