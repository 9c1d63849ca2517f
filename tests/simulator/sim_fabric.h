/* A made-up fabric, whose noisy readings go through the real planner and the real judge. */
#pragma once

#include "judge/judge.h"

#define SIM_LINE_GBIT 400
#define SIM_HEALTHY_GBS 48.5

/* An intermittent fault. In these rounds, the NIC runs at `share` of its rate, with that chance in each phase. */
struct sim_slowdown {
    double share, chance;
    int64_t first_round, last_round;
    bool alternates; /* the NIC is healthy in every second one of those rounds */
};

struct sim_nic {
    double sends, receives; /* shares of a healthy NIC's rate */
    double from_gpu;        /* the share that the path to its GPU lets through */
    double unsteadiness;    /* how far its rate may be above or below those shares, as a fraction */
    enum outcome outcome;
    bool lossy;
    bool resends;    /* it retransmits under load */
    double cpu_wait; /* of its process; it also makes the rate uneven */
    int64_t mtu;
    struct sim_slowdown slowdown;
    /* The run counts here the readings that the slowdown held to half or less, with a healthy partner on a good
     * path. */
    int halved;
};

struct sim_fabric {
    size_t nodes, rails;
    size_t leaves;            /* on each rail; neighbours share one */
    const size_t *leaf_sizes; /* NULL for leaves of equal size */
    bool shuffled;            /* the hosts are not in the order of their leaves */
    bool crossing_not_run;    /* nothing can be measured between leaves */
    bool leaves_known;        /* shakedown is given the topology */
    bool from_gpus;
    int64_t bond_members;
    bool mtu_stalls;   /* large messages fail between different MTUs, in some pairings */
    double noise;      /* the standard deviation of a reading, as a share of it */
    double scatter;    /* the same for its logarithm, as when the nodes are virtual machines on a busy host */
    bool noise_lasts;  /* longer readings scatter as much as short ones */
    double duplex;     /* the share of its rate that a NIC keeps when it sends and receives at once */
    double collisions; /* the share of the flows between leaves that are routed over a link that another one takes */
    double unfairness; /* the standard deviation of log(a flow's part of a full uplink) */
    uint64_t random;
    size_t *leaf_of;      /* by node; sim_place sets it */
    struct sim_nic *nics; /* node by node */
    double *uplinks;      /* rail by rail: how many healthy NICs' traffic each carries */
    struct facts facts;
    struct result result;
    double thinking_s; /* the time spent in the planner and the judge */
};

/* Makes a healthy fabric with 2% of noise. A test may change it before sim_run. */
void sim_init(struct sim_fabric *sim, size_t nodes, size_t rails, size_t leaves, uint64_t seed);
void sim_free(struct sim_fabric *sim);
struct sim_nic *sim_nic(const struct sim_fabric *sim, size_t node, size_t rail);
/* Whether the NIC is always within 5% of a healthy one. */
bool sim_nic_is_healthy(const struct sim_nic *nic);
/* A random number from 0 to under 1. */
double sim_uniform(struct sim_fabric *sim);
/* Gives each node its leaf. sim_run calls it if the test has not. */
void sim_place(struct sim_fabric *sim);
/* Plans and measures rounds until the planner is done, and judges them. Nodes are n0, n1... with mlx5_0, mlx5_1...,
 * and switches are r0-leaf0... */
void sim_run(struct sim_fabric *sim, const struct catalog *catalog);
