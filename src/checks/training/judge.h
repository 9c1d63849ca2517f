/* What the files that judge the training check share. */
#pragma once

#include "base/text.h"
#include "base/units.h"
#include "judge/findings.h"

/* judge_totals.c */
/* Computes the training's totals and means. Returns false if a rank's report lacks something. */
bool training_compute_totals(struct training *training, const struct training_plan *plan);

struct baseline_times {
    double step_ms, data_ms;
};

/* The medians over the training's nodes when each trained alone, earlier in the result. They are NaN if none did. */
struct baseline_times training_baseline_times(const struct result *result, const struct training *training);

/* judge_speed.c. It reads the findings of the sweeps and the links, so those must be judged first. */
void training_judge_speed(struct judge *judge, struct training *training, const char *label);

/* judge_ranks.c */
/* What is wrong with each rank of a training. */
struct rank_notes {
    char **of; /* by rank: words that follow "rank 3", or NULL. rank_notes_free frees them */
    size_t count;
    bool blames_no_node, blames_no_gpu;
};

struct rank_notes rank_notes_for(const struct training *training);
void rank_notes_free(struct rank_notes *notes);
/* Adds a finding for each node that has a note. It adds one finding without a node instead if very many nodes have a
 * note, or if most of them do and the cause `may_be_common`. */
void rank_notes_report(struct judge *judge, const struct training *training, const struct rank_notes *notes,
                       const char *cause, const char *label, bool may_be_common);
