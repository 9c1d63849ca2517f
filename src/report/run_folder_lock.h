/* Which run a folder belongs to. A running run owns its folder in one of two ways: its command holds a lock on the
 * journal, or it is detached and has left detached.json. Every command checks that before it writes to a folder. */
#pragma once

#include "model/plan.h"

#define JOURNAL_NAME "journal.jsonl"
#define DETACHED_FILE_NAME "detached.json"

/* Opens the folder's journal with these flags of open(2), and locks it. -1 with an error and errno, which is
 * EWOULDBLOCK if another command has the lock. */
int folder_lock(const char *path, int flags, struct error *err);
/* Whether a command holds that lock. */
bool folder_is_in_use(const char *path);
/* False if a detached run owns the folder, unless this process is that run's own batch job. */
bool folder_check_not_detached(const char *path, struct error *err);
/* False if `request`, which was read from the folder, is from a different run than its journal or detached.json. */
bool folder_check_run(const char *path, const struct request *request, struct error *err);
