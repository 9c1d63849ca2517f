/* The versions of a run's hardware and software, as text. Firmware, serial numbers and settings count as versions too.
 *
 * They form a tree, {NODE: {PART: {NAME: VALUE}}}, which a baseline stores. The run's own values are under the node "",
 * and a node's own under the part "". What was not read is absent. */
#pragma once

#include "model/result.h"

/* The part that holds environment variables. If it is there, all variables were read, so an absent one is unset. */
#define VERSIONS_VARIABLES "environment"
/* No host has this name. */
#define VERSIONS_USUAL "*"

json_t *result_versions(const struct result *result);
/* Whether a value identifies a part, as a serial number does, and so differs between healthy nodes. */
bool version_is_identity(const char *name);
/* Adds the node VERSIONS_USUAL, with what more than half of the nodes have. */
void versions_add_usual(json_t *versions);
/* Keeps the usual node, the run's own values, and up to `most` values in which a node differs from the usual one. */
void versions_keep_unusual(json_t *versions, size_t most);
/* Appends the values that both runs read and that differ. A node that `before` lacks is compared with its usual node.
 */
void versions_compare(const json_t *before, const json_t *after, change_list *changes);
