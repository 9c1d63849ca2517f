/* What the operator asked for. A suite, a plan file and the flags all fill one plan, each over the one before. */
#pragma once

#include "base/redact.h"
#include "model/catalog.h"
#include "model/metric.h"
#include "model/plan_kubernetes.h"
#include "model/records/soak.h"
#include "model/records/training_plan.h"
#include "model/sweep_options.h"
#include "model/topology.h"

struct limits {
    double min_busbw_gbs;
    double max_latency_us, max_tail_latency_us;
};

struct check_limits {
    struct limits any;
    struct limits of[COLLECTIVE_COUNT];
};

/* What was paid for. */
struct expect {
    int64_t nodes;
    struct machine machine;
    struct limits any;
    struct check_limits single_node, multi_node;
    struct training_limits training;
    struct figures each_gpu; /* minimums */
    char *driver, *firmware;
    string_list interfaces;
    double oversubscription;                  /* of the leaves' uplinks: 1 is a non-blocking fabric */
    double rdma_busbw_gbs, sockets_busbw_gbs; /* hard lines for the transports check */
};

struct sweep_plan {
    choice_list collectives;
    int64_t min_bytes, max_bytes, host_max_bytes, step_factor, iters, warmup_iters;
    bool scaling; /* between nodes: all_reduce on 2, 4, 8... of them too */
};

struct latency_plan {
    int64_t bytes, iters;
};

struct links_plan {
    double duration_s; /* of one direction of one pair */
    bool all_pairs;
    string_list parts; /* "NODE/NIC": only the rails that these are on */
};

/* The user's own nccl-tests. */
struct nccl_tests_plan {
    char *folder;
    bool instead;   /* of bench, and not beside it */
    char *launcher; /* the words before the program, between nodes */
};

struct slurm_plan {
    char *partition, *account, *reservation, *exclude, *time, *mounts;
    int64_t gpus, steps;
    bool drain;
    int64_t max_drained;
    char *options, *srun_options;
    string_list unavailable; /* "NODE: why", for a batch script made with `nodes: all` */
};

struct plan {
    char *suite;
    choice_list checks, skip;
    int backend;
    char *platform;
    bool platform_detected; /* so its list of machines is no order */
    int64_t ranks;          /* processes on a node */
    bool strict;
    bool use_busy_gpus;
    double timeout_s;
    double hang_timeout_s;
    string_list env;
    string_list nics;
    char *image;
    char *topology; /* a file */
    struct sweep_plan single_node, multi_node;
    struct gpu_plan gpu;
    struct soak_plan soak;
    struct links_plan links;
    struct latency_plan latency;
    struct nccl_tests_plan nccl_tests;
    char *python;         /* the program, on the nodes */
    string_list packages; /* as pip takes them */
    struct training_plan training;

    /* Where, and how to get there. */
    char *on, *hosts, *hostfile;
    char *nodes;          /* a number, or "all" */
    string_list suspects; /* the nodes that a retest is for; the others are their partners */
    char *ssh_command, *ports, *control_interface, *libs;
    double node_timeout_s;
    struct slurm_plan slurm;
    struct kubernetes_plan kubernetes;
    struct expect expect;
    char *baseline;           /* an accepted run's folder, until it has been read into */
    struct baseline accepted; /* this, so that the plan can go where the folder is not */
};

enum command { COMMAND_RUN, COMMAND_BENCH, COMMAND_ANALYZE };

extern const char *const command_names[];

enum { FORMAT_VERSION = 1 };

/* The record that opens a journal: everything that the judge needs besides the measurements. */
struct request {
    int64_t format;
    char *version;
    int command;
    char *started;
    char *call; /* the command line, without what might be a secret */
    char *launcher;
    string_list nodes;
    bool checks_named; /* by the operator and not by a suite, so that none may be skipped */
    bool dry_run;
    char *retest;          /* the folder of the run whose failures this one tests again */
    string_list env_flags; /* the names of the variables that came from --env, and not from the plan file */
    struct plan plan;
    struct platform platform;
    switch_port_list plugs; /* for the lead alone: what is stored has each port's switch */
    double min_busbw_gbs;   /* the flag, which overrides every minimum of the plan */
    int collective;         /* for bench; for analyze, the operator's word on tables that don't say */
    struct sweep_options bench;
};

extern const struct shape plan_shape, request_shape;

/* Lays the suite and then the file, if any, over the plan. `suite` is the flag's value, or NULL. A plan that has its
 * suite already, as a retest's has, keeps its own values unless another suite is named. */
bool plan_load(struct plan *plan, const char *suite, const char *path, bool *names_checks, struct error *err);
/* `key` is then the plan's key at fault, or NULL. */
bool plan_check(const struct plan *plan, const char **key, struct error *err);
/* The nodes asked for: UNKNOWN without a word on it, and ALL_NODES for "all". */
enum { ALL_NODES = -2 };
int64_t plan_node_count(const struct plan *plan);
bool plan_has_check(const struct plan *plan, const struct check *check);
bool limits_any(const struct limits *limits);
/* Of single-node or multi-node: the suite's collectives, and any that the order sets a limit for. */
void plan_collectives(const struct plan *plan, int check, choice_list *collectives);
/* Whether a variable sets up NCCL or a library under it, and its name is not that of a secret. */
bool variable_is_public(const char *name);
/* The narrowest limits that apply. `limits` is the order's single_node or multi_node, or NULL. */
struct limits expected_limits(const struct expect *order, const struct check_limits *limits, int collective);
/* In the plan of a job that runs by itself, the value of a variable that the job must find in its environment. */
#define FROM_ENVIRONMENT "(from the environment)"
/* The request as it is stored: without the values that might be secrets. */
json_t *request_write_public(const struct request *request);
/* When it started, in seconds since 1970; NaN if it does not say. */
double request_start_s(const struct request *request);
/* Whether it asks for doctor, and for nothing that starts or loads anything. */
bool request_only_examines(const struct request *request);
