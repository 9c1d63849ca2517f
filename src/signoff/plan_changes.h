/* A run's terms: all of its request that decides how hard its tests are. */
#pragma once

#include "model/result.h"

/* For each check, the first term of a later run that differs in that way from an earlier run's, as a clause; or NULL.
 */
struct terms_change {
    char *laxer[MAX_CHECKS];
    /* A line was added, or the user's catalogue differs. Only the lines themselves can show whether that is laxer. */
    char *doubtful[MAX_CHECKS];
};

json_t *terms_of(const struct result *result);
void terms_compare(const json_t *earlier, const json_t *later, struct terms_change *change);
void terms_change_free(struct terms_change *change);
/* Takes over each term of `other` that is stricter, and its added lines for the checks in `lacking_lines`, which has a
 * bit for each. */
void terms_raise(json_t *terms, const json_t *other, unsigned lacking_lines);
/* Gives a request the plan and the minimum of those terms. */
void terms_apply(const json_t *terms, struct request *request);
