#include "agent/cleanup.h"

#include <signal.h>

#include "base/clock.h"
#include "base/file.h"

static void remove_matches(const char *folder, const char *pattern)
{
    AUTO(strings_free) string_list paths = {0};
    file_glob(folder, pattern, &paths);
    EACH (path, &paths)
        path_remove(*path);
}

static void ignore_message(void *owner, json_t *message)
{
}

static void pass_on(void *owner, const char *line)
{
    fprintf(stderr, "%s\n", line);
}

static void ended(void *owner, const struct child_end *end)
{
    ((struct cleanup *)owner)->child = NULL;
}

void cleanup_watch(struct cleanup *cleanup, const char *folder, const char *pattern)
{
    static const struct child_events events = {.on_message = ignore_message, .on_output = pass_on, .on_end = ended};
    struct error ignored; /* without it, only a kill leaves files behind */
    if (!cleanup->child)
        cleanup->child = child_start_self(cleanup->loop, "janitor", &(string_list){0}, &events, cleanup, &ignored);
    if (cleanup->child)
        child_send(cleanup->child, json_pack("{ss so}", "pattern", pattern, "folder", json_text(folder)));
}

void cleanup_remove(struct cleanup *cleanup, const char *folder, const char *pattern)
{
    remove_matches(folder, pattern);
    if (cleanup->child)
        child_send(cleanup->child, json_pack("{ss}", "pattern", pattern));
}

void cleanup_dismiss(struct cleanup *cleanup)
{
    if (!cleanup->child)
        return;
    child_close_input(cleanup->child);
    child_kill_after(cleanup->child, 10);
}

bool cleanup_run(struct error *err)
{
    signal(SIGTERM, SIG_IGN);
    FILE *orders = fdopen(CHILD_CHANNEL, "r");
    if (!orders)
        return FAIL(err, "a janitor is started by an agent, not by hand");
    AUTO_JSON *folders = json_object();
    for (json_t *order; (order = message_read(orders)); json_decref(order)) {
        const char *pattern = json_get_text(order, "pattern");
        if (pattern && json_object_set(folders, pattern, json_object_get(order, "folder")) != 0)
            json_object_del(folders, pattern);
    }
    fclose(orders);
    if (json_object_size(folders))
        clock_sleep_s(0.1); /* for the workers, which die with their agent */
    const char *pattern;
    json_t *folder;
    json_object_foreach (folders, pattern, folder)
        remove_matches(json_string_value(folder), pattern);
    return true;
}
