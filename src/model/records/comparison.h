/* How a run differs from an earlier one. */
#pragma once

#include "model/metric.h"

/* A figure that moved by more than its noise. */
struct shift {
    int kind;
    char *check, *test;
    char *node, *device; /* NULL where it is of several */
    int64_t parts;       /* whose median this is */
    int64_t bytes;       /* the size at which a sweep moved, unless that is its largest */
    double before, after;
    double allowed; /* the share that would have been noise */
    bool worse;
    int status; /* that the later run gave the figure by itself */
};

/* A trait, as traits.h has them, that changed in the same way on some nodes. */
struct change {
    char *name;
    char *before, *after; /* NULL for a variable that is unset */
    string_list nodes, parts;
};

typedef LIST(struct change) change_list;

struct comparison {
    char *before, *after; /* folders; `before` is NULL if nothing was compared */
    int verdict;
    char *summary;
    int64_t figures;           /* that both have */
    LIST(struct shift) shifts; /* from the worst down */
    string_list failures;      /* that only the later run has */
    string_list unmatched;     /* kinds of figure that only the earlier one has */
    change_list changes;
};

extern const struct shape change_shape, comparison_shape;

#define AUTO_COMPARISON AUTO(comparison_free) struct comparison

void comparison_free(struct comparison *comparison);
void changes_free(change_list *changes);
/* By how much, as a share of the better of its two figures. */
double shift_share(const struct shift *shift);
/* "bus bandwidth of all_reduce on 8 ranks went from 478 to 402 GB/s, 16% worse; up to 5% is noise". The caller frees
 * it. */
char *shift_words(const struct shift *shift);
/* "firmware of mlx5_[0-7] went from 28.39 to 28.41". The caller frees it. */
char *change_words(const struct change *change);
