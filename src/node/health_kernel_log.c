/* Keeps the lines of the kernel's log that report GPU errors. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "gpu/gpu.h"
#include "node/health.h"

enum { MOST_KERNEL_LINES = 200 };

/* Whether a line that was already kept has the same GPU, the same Xid and the same severity as the record. */
static bool repeats_xid(const struct gpu_driver_files *driver, const struct health *health, const char *record)
{
    const char *xid = strstr(record, driver->error_code_text);
    AUTO_FREE char *start = xid ? xstrndup(xid, strcspn(xid, ",") + 1) : NULL;
    EACH (line, &health->kernel_lines)
        if (start && strstr(*line, start) &&
            !strstr(*line, driver->nonfatal_text) == !strstr(record, driver->nonfatal_text))
            return true;
    return false;
}

/* A record is "LEVEL,NUMBER,MICROSECONDS,FLAGS;TEXT". */
static void keep_kernel_line(const struct gpu_driver_files *driver, struct health *health, const char *record)
{
    const char *text = strchr(record, ';'), *number = strchr(record, ','),
               *time = number ? strchr(number + 1, ',') : NULL;
    /* Once the list is half full, repeats are dropped, so that thousands of harmless Xids leave room for a fatal one.
     */
    if (!contains_any(record, driver->kernel_error_texts) ||
        (health->kernel_lines.count >= MOST_KERNEL_LINES / 2 && repeats_xid(driver, health, record)))
        return;
    if (health->kernel_lines.count == MOST_KERNEL_LINES)
        free(health->kernel_lines.at[--health->kernel_lines.count]);
    bool is_raw = *record >= '0' && *record <= '9' && text && time && time < text;
    *PUSH(&health->kernel_lines) =
        is_raw ? xformat("[%.0f s after boot] %.400s", strtod(time + 1, NULL) / 1e6, text + 1) : xstrndup(record, 400);
}

void health_read_kernel_log(struct health *health)
{
    const struct gpu_driver_files *driver = gpu_vendor()->driver;
    AUTO_FREE char *path = system_path_resolve("/dev/kmsg");
    AUTO_TEXT log = {0};
    AUTO(strings_free) string_list records = {0};
    int descriptor = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (descriptor < 0) {
        health_add_unread(
            health, SOURCE_KERNEL_LOG,
            "the kernel's log, so an Xid would go unnoticed; `sudo dmesg | shakedown analyze -` reads it");
        return;
    }
    char piece[8192];
    /* EPIPE means that some records were overwritten. The next read continues after them. */
    for (ssize_t length; log.length < 64 * MIB &&
                         ((length = read(descriptor, piece, sizeof piece)) > 0 || (length < 0 && errno == EPIPE));)
        text_add_bytes(&log, piece, (size_t)MAX(length, 0));
    close(descriptor);
    split(text_string(&log), "\n", &records);
    EACH (record, &records)
        keep_kernel_line(driver, health, *record);
}
