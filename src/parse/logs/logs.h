/* Reading logs of any kind, once and as a stream: their tables, their errors, and the paths that NCCL took. */
#pragma once

#include "base/lines.h"
#include "parse/logs/diagnosis.h"
#include "parse/nccl_tests/table.h"

struct logs {
    sweep_list sweeps;
    struct diagnosis diagnosis;
    struct node_routes loose_routes; /* of NCCL's lines outside any table's run */
    json_t *hosts;                   /* that NCCL's lines have named */
};

#define AUTO_LOGS AUTO(logs_free) struct logs

void logs_init(struct logs *logs, const struct catalog *catalog);
void logs_free(struct logs *logs);
/* False if it can't be read, or has a table that can't be. `foreign` is then set if it only has nothing that we know.
 */
bool logs_read(struct logs *logs, struct lines *lines, bool *foreign, struct error *err);
/* Appends the first causes of all that was read. A sweep's own word on its end gives way to them. */
void logs_conclude(struct logs *logs, incident_list *incidents);
