/* What is alike in a result, gathered, so that a report of thousands of nodes is no longer than one of a few. */
#pragma once

#include "model/metric.h"
#include "model/result.h"

/* The same finding on one node or more. */
struct finding_group {
    const struct finding *finding;
    char *nodes;  /* in Slurm's notation; empty if it names none */
    size_t count; /* of findings */
};

typedef LIST(struct finding_group) finding_group_list;

/* From the gravest down. */
void group_findings(const struct result *result, finding_group_list *told);
void finding_groups_free(finding_group_list *told);
