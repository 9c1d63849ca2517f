/* What the files that judge the training check share. */
#pragma once

#include "base/text.h"
#include "base/units.h"
#include "judge/findings.h"

/* training.c: after the sweeps and the links, which it reads the trainings beside. */
void judge_trainings(struct judge *judge);
/* The order's limits that no training was held against. */
void judge_untrained_limits(struct judge *judge);

/* training_figures.c: what follows from the ranks' reports. False if they lack something. */
bool training_sum_up(struct training *training, const struct training_plan *plan);
/* Medians of its nodes by themselves, among the result's trainings before it; NaN without any. */
struct alone {
    double step_ms, data_ms;
};

struct alone training_alone(const struct result *result, const struct training *training);
/* The caller frees it. */
char *training_summary(const struct training *training);
void judge_add_training_summary(struct text *line, const struct result *result);

/* training_speed.c: whether it is slow, and whose doing that is. */
void judge_training_speed(struct judge *judge, struct training *training, const char *label);

/* training_ranks.c */
/* For each rank of a training: what was seen of it, or NULL. The array and its words are the caller's. */
struct rank_notes {
    char **of;
    size_t count;
    bool of_no_node, of_no_gpu; /* what the notes say can't be laid at that part's door */
};

struct rank_notes rank_notes_for(const struct training *training);
void rank_notes_free(struct rank_notes *notes);
/* A finding for each node with a note. What most nodes have, or a great many, is none's fault and is said once. */
void judge_noted_ranks(struct judge *judge, const struct training *training, const struct rank_notes *notes,
                       const char *cause, const char *label, bool may_be_of_all);
