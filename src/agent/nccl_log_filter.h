/* What an agent learns from its workers' output. NCCL is made to log its paths, and those lines stay on the node. */
#pragma once

#include "model/nccl_paths.h"

struct overhearing {
    bool listens;
    bool hides_info, hides_version; /* the operator did not ask for those lines */
    struct route route;
};

/* Adds NCCL's debug settings to the variables of a task's workers, and returns how to listen to each. */
struct overhearing overhear_prepare(const json_t *task, string_list *variables);
/* False if the line is to go no further. */
bool overhear_line(struct overhearing *overhearing, const char *line);
/* The message for the lead, or NULL. It frees what was heard. */
json_t *overhear_finish(struct overhearing *overhearing);
