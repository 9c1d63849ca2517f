/* The figure that a sweep should reach, and the lines at which it warns and fails. See docs/expectations.md. */
#pragma once

#include "sweep/expected/formulas.h"

/* What one core is sure to move through a socket, and add up. */
#define ONE_CORE_GBIT 10.0

struct expectation {
    double busbw_gbs;     /* NaN if there is none */
    double pass_gbs;      /* under this is a warning */
    double least_gbs;     /* under this is no longer a warning: it is incomplete, unless it fails */
    double fail_gbs;      /* under this is a failure */
    double bound_gbs;     /* more than this can't have crossed the links */
    double latency_share; /* the part of the figure for endless sizes that latency leaves at this one */
    bool ceiling;         /* the figure is only the most to expect: meeting it passes, and missing it decides nothing */
    bool barely_loads_nics; /* a NIC at half speed can meet it */
    bool loads_all_nics;    /* only a sweep that used every compute NIC of its nodes can meet it */
    char basis[512];        /* or why there is none */
};

struct expectation expect_bandwidth(const struct layout *layout);
/* For host memory between nodes, where each group has one NIC on each node. */
struct expectation expect_host_bandwidth(const struct layout *layout);
/* For alltoall from host memory, in a run where other collectives judge the NICs. Only a gross miss counts. */
struct expectation expect_host_alltoall(double nic_gbs, double oversubscription);
/* For NCCL on sockets, given the median of at least three pairs of nodes, or NaN. */
struct expectation expect_socket_bandwidth(double usual_gbs);
/* For a minimum that the operator gave. `origin` says where. */
struct expectation expect_at_least(double line_gbs, const char *origin);
/* How the line of `other` compares with that of `layout`, by the model. 1 where the model has no figure. */
double expect_line_ratio(const struct layout *layout, const struct layout *other);
/* The least figure that exits 0. Under `strict`, a warning does not. */
double expectation_line_gbs(const struct expectation *expectation, bool strict);
/* The fabric, in Gb/s a node, on which `busbw_gbs` would be just right. NaN where the model can't say. */
double expect_fabric_gbit(const struct layout *layout, double busbw_gbs);
