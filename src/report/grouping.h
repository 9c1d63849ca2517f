/* Groups equal findings, so that a report on thousands of nodes is no longer than one on a few. */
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

/* Adds the groups, from the most severe down. */
void group_findings(const struct result *result, finding_group_list *groups);
void finding_groups_free(finding_group_list *groups);
