/* A plan's packages, written as pip takes them, and whether a version meets one. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

struct requirement {
    char *name;          /* as pip spells it: flash-attn for Flash_Attn */
    string_list clauses; /* ">=2.4", "<3" */
};

typedef LIST(struct requirement) requirement_list;

/* torch is always the first. YAML and flags may have cut "torch >=2.4, <3" into pieces, which are read as one. */
bool requirements_read(const string_list *typed, requirement_list *requirements, struct error *err);
void requirements_free(requirement_list *requirements);
/* The first of its clauses that `version` does not meet, or NULL. What is no version meets none. */
const char *requirement_unmet(const struct requirement *requirement, const char *version);
