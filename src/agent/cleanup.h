/* A small process that outlives its agent, however that dies, and removes the files that it would have removed. */
#pragma once

#include "base/child.h"

/* All zeroes but the loop is a janitor that has not been needed yet. */
struct cleanup {
    uv_loop_t *loop;
    struct child *child;
};

/* `pattern` is a glob within `folder`. A folder that matches goes with what it holds. */
void cleanup_watch(struct cleanup *cleanup, const char *folder, const char *pattern);
/* Removes them now, and forgets them. */
void cleanup_remove(struct cleanup *cleanup, const char *folder, const char *pattern);
/* It removes what is left, and ends. */
void cleanup_dismiss(struct cleanup *cleanup);

/* `shakedown janitor` */
bool cleanup_run(struct error *err);
