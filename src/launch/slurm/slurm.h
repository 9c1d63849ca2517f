/* What the files of the Slurm launcher share. */
#pragma once

#include "base/program.h"
#include "model/facts.h"

/* slurm_query.c */
/* Whether a controller answers, and has one of `hosts` if there are any. */
bool slurm_knows(const string_list *hosts);
/* Turns `hosts`, `hostfile` and `nodes: all` into the nodes that can be had, as `hosts`, and the others with their
 * reasons, as `slurm.unavailable`. */
bool slurm_choose_nodes(struct plan *plan, struct error *err);
/* Why a node can't run anything, for the caller to free. NULL if it can, or if Slurm does not say. */
char *slurm_node_trouble(const char *node);

/* Each node's [state, reason], by name. NULL with an error. */
json_t *slurm_read_nodes(struct error *err);
/* Whether those nodes have it as down or not responding. */
bool slurm_node_is_down(const json_t *nodes, const char *node);
/* Adds what Slurm knows of the switches, if anything. */
void slurm_read_topology(switch_port_list *plugs);

struct slurm_job {
    char state[32];
    char reason[256];
    char start[32]; /* as expected, while it is pending */
    char batch_host[256];
};

/* A job that Slurm has forgotten has the state GONE. False if the controller does not answer. */
bool slurm_job_read(const char *id, struct slurm_job *job, struct error *err);
/* The generic resources (GRES) with device files that a running job has, by node: {"counts": {"gpu": 8, "nic": 4},
 * "mixed": whether one of them comes in several models}. NULL with an error. */
json_t *slurm_job_gres(const char *id, struct error *err);
bool slurm_job_is_live(const struct slurm_job *job);
/* "job 7 is queued: ...". The caller frees it. */
char *slurm_job_words(const char *id, const struct slurm_job *job);
/* What the state of a job that is no longer live makes of its run. */
enum ending slurm_job_ending(const char *id, const struct slurm_job *job, struct error *detail);

/* slurm_step.c */
struct slurm_step {
    const struct plan *plan;
    const char *job;
    const json_t *gres;       /* the job's, or NULL if Slurm did not say */
    const string_list *nodes; /* which have the same devices */
};

/* Changes this process's environment, which the steps inherit. */
void slurm_step_prepare_environment(void);
/* Appends srun and its options, for one task on each node. */
void slurm_step_words(const struct slurm_step *step, string_list *words);
int64_t slurm_node_gpus(const json_t *gres, const char *node);

/* slurm_script.c */
/* For salloc and sbatch alike. */
void slurm_job_options(const struct plan *plan, string_list *words);
/* The batch script that runs `program` as the request asks, into the folder `out` unless that is NULL. Slurm's own log
 * can go there only if it exists. The variables that might be secrets are not in it, and are added to `exports`. The
 * caller frees it. NULL with an error. */
char *slurm_script(const struct request *request, const char *program, const char *out, bool logs_there,
                   string_list *exports, struct error *err);
