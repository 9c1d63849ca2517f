/* Merges a retest's trainings into a sign-off. */
#include "base/text.h"
#include "checks/training/check.h"
#include "signoff/merge_measurements.h"

static char *training_key(const void *item)
{
    const struct training *training = item;
    return key_with_nodes(model_names[MAX(training->model, 0)], &training->nodes);
}

void training_merge_retest(struct result *signoff, const struct result *retest)
{
    records_merge(&training_shape, &signoff->trainings, &retest->trainings, training_key);
}

void training_drop_repaired(struct result *signoff)
{
    size_t kept = 0;
    EACH (training, &signoff->trainings) {
        if (check_was_repaired(signoff, training_check.name, training->status))
            shape_clear(&training_shape, training);
        else
            signoff->trainings.at[kept++] = *training;
    }
    signoff->trainings.count = kept;
}
