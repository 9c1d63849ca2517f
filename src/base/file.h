/* Files and folders. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

/* The first 8K of a sysfs or procfs file, without the last newline. The caller frees it. NULL if it can't be read.
 * If $SHAKEDOWN_ROOT is set, the system_ functions look under that folder. */
char *system_file_read(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The real path, with links followed. The caller frees it. NULL if it does not exist. */
char *system_path_resolve(const char *path);
/* Appends the names in a folder, sorted and without hidden ones. False if it can't be read. */
bool system_folder_list(const char *path, string_list *names);

/* Appends the paths that match `pattern` under `folder`, whose own name is never read as a pattern. */
void file_glob(const char *folder, const char *pattern, string_list *paths);
/* Adds the plain files in a folder and below it, without hidden ones, and sorts the list. */
bool folder_files(const char *folder, string_list *paths, struct error *err);
bool folder_has(const char *folder, const char *name);
/* Removes a file, or a folder with its contents, and ignores errors. It follows no link and enters no mount. */
void path_remove(const char *path);
/* Makes a folder and its parents. */
bool folder_make(const char *path, struct error *err);
/* Writes all of `bytes` to a descriptor. On failure errno says why. */
bool write_all(int descriptor, const char *bytes, size_t length);
/* Replaces `path` atomically, so that a full disk leaves the old file intact. */
bool file_replace(const char *path, const char *content, struct error *err);
/* Copies the running program to `path`. */
bool file_copy_self(const char *path, unsigned mode, struct error *err);
