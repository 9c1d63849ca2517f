#include "report/run_folder_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/lines.h"

/* `status` takes the lock for a moment. A batch job may start while the command that submitted it still has it. */
static const double LOCK_PAUSE_S = 0.02, LOCK_TIMEOUT_S = 0.2, JOB_LOCK_TIMEOUT_S = 5;

/* Some shared file systems have no locks, which is no reason to stop. */
static bool try_lock(int journal, int kind)
{
    return flock(journal, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

/* The command that had the lock may have moved the file away. */
static bool is_still_at(int descriptor, const char *path)
{
    struct stat opened, named;
    return fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

int folder_lock(const char *path, int flags, struct error *err)
{
    AUTO_FREE char *journal_path = xformat("%s/" JOURNAL_NAME, path);
    double until_s = clock_now_s() + (getenv("SLURM_JOB_ID") ? JOB_LOCK_TIMEOUT_S : LOCK_TIMEOUT_S);
    do {
        int journal = open(journal_path, O_RDWR | O_APPEND | O_CLOEXEC | flags, 0666);
        if (journal < 0) {
            int reason = errno;
            error_set(err, NULL, "cannot write %s: %s", journal_path, strerror(reason));
            errno = reason;
            return -1;
        }
        if (try_lock(journal, LOCK_EX) && is_still_at(journal, journal_path))
            return journal;
        close(journal);
        clock_sleep_s(LOCK_PAUSE_S);
    } while (clock_now_s() < until_s);
    error_set(err, NULL, "another run is writing to %s; wait for it to end, or choose another --out", path);
    errno = EWOULDBLOCK;
    return -1;
}

bool folder_is_in_use(const char *path)
{
    AUTO_FREE char *journal_path = xformat("%s/" JOURNAL_NAME, path);
    int journal = open(journal_path, O_RDONLY | O_CLOEXEC);
    bool locked = journal >= 0 && !try_lock(journal, LOCK_SH);
    if (journal >= 0)
        close(journal);
    return locked;
}

/* NULL if there is none, or it is another user's. */
static json_t *read_detached_file(const char *path)
{
    AUTO_FREE char *file_path = xformat("%s/" DETACHED_FILE_NAME, path);
    struct error ignored;
    return lines_read_json(file_path, &ignored);
}

bool folder_check_not_detached(const char *path, struct error *err)
{
    AUTO_JSON *detached = read_detached_file(path);
    return !folder_has(path, DETACHED_FILE_NAME) || streq(json_get_text(detached, "job"), getenv("SLURM_JOB_ID")) ||
           FAIL(err, "%s has a detached run that was not collected yet. Collect or cancel it, or choose another --out",
                path);
}

static bool is_journal_of(const char *path, const struct request *request)
{
    AUTO_FREE char *journal_path = xformat("%s/" JOURNAL_NAME, path);
    AUTO_LINES lines = {0};
    struct error ignored;
    bool opened = lines_open(&lines, journal_path, LONGEST_RECORD_BYTES, &ignored);
    while (opened && lines_next(&lines) && !lines.line.length)
        continue;
    AUTO_JSON *plan = json_loads(text_string(&lines.line), 0, NULL);
    const char *started = json_get_text(plan, "started"), *call = json_get_text(plan, "call");
    /* A damaged journal does not contradict the result. An empty one belongs to a run that has only just begun. */
    if (!plan)
        return !opened || lines.line.length || !folder_is_in_use(path);
    return (!started || streq(started, request->started)) && (!call || streq(call, request->call));
}

bool folder_check_run(const char *path, const struct request *request, struct error *err)
{
    AUTO_JSON *detached = read_detached_file(path);
    const char *started = json_get_text(detached, "started");
    if (started && !streq(started, request->started))
        return FAIL(err, "%s belongs to the detached run of %s, but its result is from a different run", path, started);
    return is_journal_of(path, request) ||
           FAIL(err,
                "%s/result.json is from a different run than the journal beside it. Move it away to judge the journal",
                path);
}
