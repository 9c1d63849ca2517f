/* What a run's hardware and software were: versions, firmware, serial numbers and settings, as text.
 *
 * They are a tree, {NODE: {PART: {NAME: VALUE}}}. The run's own are under the node "", and a node's own under the part
 * "". What was not read is absent. */
#pragma once

#include "model/result.h"

/* The part that holds variables. Where it is there they were all read, so that one which is absent is unset. */
#define VERSIONS_VARIABLES "environment"
/* No host has this name. */
#define VERSIONS_USUAL "*"

json_t *result_versions(const struct result *result);
/* Whether a trait tells one part from another, as a serial number does, and so differs between healthy nodes. */
bool version_is_identity(const char *name);
/* Adds the node VERSIONS_USUAL, with what more than half of the nodes have. */
void versions_add_usual(json_t *traits);
/* Leaves that, the run's own, and up to `most` values in which a node differs from the usual. */
void versions_keep_unusual(json_t *traits, size_t most);
/* Appends what both have read and is not the same. A node that `before` lacks is held against its usual one. */
void versions_compare(const json_t *before, const json_t *after, change_list *changes);
