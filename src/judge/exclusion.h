/* Which tests a faulty node still takes: all that are safe for it and cannot spoil the results of other nodes. */
#pragma once

#include "judge/table.h"
#include "model/facts.h"

enum work {
    WORK_LOAD = 1 << 0,        /* each GPU by itself, for a long time */
    WORK_BRIEF = 1 << 1,       /* Python's packages, and copies between pairs of GPUs */
    WORK_WITHIN_NODE = 1 << 2, /* collectives and training on the node's own GPUs */
    WORK_LINKS = 1 << 3,       /* each NIC with one partner */
    WORK_WITH_OTHERS = 1 << 4, /* collectives and training over the network */
    WORK_ALL = (1 << 5) - 1,
};

/* Maps each node that has a fault to a set of bits: the work that the node is excluded from, and its failed GPUs. */
void exclusions_of_findings(const struct facts *facts, const struct result *measured, struct map *exclusions);
/* Those bits for one node; 0 if it is not there. */
uint64_t exclusions_of_node(const struct map *exclusions, const char *node);
/* The bit of the GPU with that index in the node's inventory. A GPU that has failed gets no long load. */
uint64_t exclusion_gpu_bit(size_t index);
/* The kind of part that a cause is about; PART_NODE if it may be any. */
enum part_kind cause_part_kind(const char *cause);
/* Whether a finding's repair leaves the hardware as it is. */
bool finding_is_of_software(const struct finding *finding);
