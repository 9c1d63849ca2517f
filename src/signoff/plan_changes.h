/* A run's settings are all the parts of its request that decide how hard its tests are. This compares those of two
 * runs. */
#pragma once

#include "model/result.h"

/* For each check, a clause about the first setting of the later run that differs in that way, or NULL. */
struct settings_change {
    char *laxer[MAX_CHECKS];
    /* A threshold was added, or the user's catalogue differs. Only the tests' thresholds can show whether that is
     * laxer. */
    char *doubtful[MAX_CHECKS];
};

json_t *run_settings(const struct result *result);
void settings_compare(const json_t *earlier, const json_t *later, struct settings_change *change);
void settings_change_free(struct settings_change *change);
/* Copies each stricter setting of `other` into `settings`. It also copies the thresholds that `other` added, for the
 * set of checks in `lacking_thresholds`. */
void settings_tighten(json_t *settings, const json_t *other, unsigned lacking_thresholds);
/* Gives a request the plan and the --min-busbw of those settings. */
void settings_apply(const json_t *settings, struct request *request);
