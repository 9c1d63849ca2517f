/* Reads the plan's packages in pip's notation, and tests whether a version meets a requirement. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

struct requirement {
    char *name;          /* as pip spells it: flash-attn for Flash_Attn */
    string_list clauses; /* ">=2.4", "<3" */
};

typedef LIST(struct requirement) requirement_list;

/* torch is always the first requirement. YAML and flags may have split "torch >=2.4, <3" into pieces, so the pieces are
 * joined before they are read. */
bool requirements_read(const string_list *typed, requirement_list *requirements, struct error *err);
void requirements_free(requirement_list *requirements);
/* The first clause that `version` does not meet, or NULL. Text that is not a version meets no clause. */
const char *requirement_unmet(const struct requirement *requirement, const char *version);
