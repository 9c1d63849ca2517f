/* Whether a part's tests in a later run count for those of an earlier one. They do if the part passed the same tests,
 * against lines no laxer and over the same paths. */
#pragma once

#include "signoff/identity.h"
#include "signoff/plan_changes.h"

/* One run of a sign-off. */
struct run {
    const char *folder;
    const struct result *result;
    struct table table;
    struct identities identities;
    json_t *terms;
    int64_t usual_gpus, usual_nics;      /* of its nodes */
    unsigned lacking_lines;              /* a bit for each check that was undecided for lack of a line */
    unsigned faulty_detours[MAX_CHECKS]; /* that its findings name */
    struct cell of_cluster[MAX_CHECKS];
    bool has_wrong_model;     /* of GPU, whose lines are not those of the model that was ordered */
    LIST(struct test) laxest; /* each of its tests once, with its lowest line and all its paths */
    bool lacks_partners;      /* its healthy nodes are too few to compare the others with */
};

void run_open(struct run *run, const char *folder, const struct result *result);
void run_close(struct run *run);

struct rerun {
    const struct run *earlier, *later;
    struct terms_change terms;
};

/* The later run's part in the place of an earlier one, which may have a new name; or NULL. */
const struct part *rerun_successor(const struct rerun *rerun, const struct part *earlier);
/* Both give NULL if the later run counts, and otherwise the reason as a clause for the caller to free. */
/* For one part of the later run. `earlier` is NULL if that had no part in its place. */
char *why_part_not_passed(const struct rerun *rerun, const struct part *earlier, const struct part *later, int check);
/* For a part of the earlier run, and all the parts within it. */
char *why_not_passed(const struct rerun *rerun, const struct part *earlier, int check);
/* Whether a part of the later run passed only because it was held to less: its figure is under the earlier run's line,
 * or its path is a slower one. That outweighs an earlier pass. */
bool rerun_shows_less(const struct rerun *rerun, const struct part *later, int check);
