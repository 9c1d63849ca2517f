/* How a run differs from an earlier one. */
#pragma once

#include "model/metric.h"

/* A metric that changed by more than its noise. */
struct metric_change {
    int kind;
    char *check, *test;
    char *node, *device; /* NULL for a value that several share */
    int64_t parts;       /* the number of parts whose median this is */
    int64_t bytes;       /* the message size at which a sweep changed, unless that is its largest */
    double before, after;
    double allowed; /* the largest change, as a share, that counts as noise */
    bool worse;
    int status; /* the status of the metric in the later run */
};

/* A value of compare/versions.h that changed in the same way on some nodes. */
struct version_change {
    char *name;
    char *before, *after; /* NULL for a variable that is unset */
    string_list nodes, parts;
};

typedef LIST(struct version_change) change_list;

struct comparison {
    char *before, *after; /* folders; `before` is NULL if nothing was compared */
    int verdict;
    char *summary;
    int64_t figures;                   /* the number of metrics that both runs have */
    LIST(struct metric_change) shifts; /* from the worst down */
    string_list failures;              /* the failures that only the later run has */
    string_list unmatched;             /* the kinds of metric that only the earlier run has */
    change_list changes;
};

extern const struct shape change_shape, comparison_shape;

#define AUTO_COMPARISON AUTO(comparison_free) struct comparison

void comparison_free(struct comparison *comparison);
void changes_free(change_list *changes);
/* The size of the change, as a share of the larger of its two values. */
double shift_share(const struct metric_change *shift);
/* "bus bandwidth of all_reduce on 8 ranks went from 478 GB/s to 402 GB/s, 16% worse; normal noise is up to 5%". The
 * caller frees it. */
char *shift_words(const struct metric_change *shift);
/* "firmware of mlx5_[0-7] went from 28.39 to 28.41". The caller frees it. */
char *change_words(const struct version_change *change);
