/* What launchers and shells say of a process that died or never started. */
#pragma once

#include "base/regex.h"

/* One death sets off many reports. The first of the greatest weight is the one to quote. */
enum death_weight {
    DEATH_NONE,
    DEATH_RETRIED, /* ssh could not connect, as it often can't while pods are starting */
    DEATH_VAGUE,   /* something ended, perhaps because something else had */
    DEATH_TELLING,
};

struct death {
    enum death_weight weight;
    const char *cause;
    char *node; /* only where the line says that the node itself failed: a rank may die of another node's fault */
    char *detail;
};

struct deaths {
    LIST(struct regex *) reports;
};

void deaths_init(struct deaths *deaths);
void deaths_free(struct deaths *deaths);
/* `line` still has its prefixes, since "srun: " looks like one. Fills all of `death` but its detail. */
bool deaths_find(struct deaths *deaths, const char *line, struct death *death);
void death_free(struct death *death);
