/* Looks up, merges and writes as YAML the JSON trees that have no shape, such as Kubernetes objects. */
#pragma once

#include "base/json.h"

#define EACH_JSON(item, array) \
    for (size_t item##_index = 0; ((item) = json_array_get((array), item##_index)); item##_index++)

/* The member at a path such as "status.phase", which is borrowed; or NULL. */
json_t *tree_at(const json_t *tree, const char *path);
const char *tree_text(const json_t *tree, const char *path);
/* The item of a list whose `key` has that value; or NULL. */
json_t *tree_find(const json_t *list, const char *key, const char *value);
/* Merges a copy of the object `patch` into `tree`. A null removes its key. An item of a list is merged into the item
 * with the same mountPath or, if it has none, the same name. Other items are appended. */
void tree_merge(json_t *tree, const json_t *patch);
/* The same, and it takes the patch's reference. */
void tree_merge_new(json_t *tree, json_t *patch);
/* Makes an object from a list of NAME=VALUE. */
json_t *tree_of_pairs(const string_list *pairs);
/* The tree as one YAML document, which starts with "---". The caller frees it. */
char *tree_yaml(const json_t *tree);
