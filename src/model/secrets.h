/* Keeps secrets out of facts, results and stored plans, because users send a run's folder to vendors. */
#pragma once

#include "base/redact.h"
#include "model/plan.h"

/* Whether a variable's name suggests that its value is a secret. */
bool variable_is_secret(const char *name);
/* Whether a NAME=VALUE from the operator may be stored: it configures a known library, and contains no secret. */
bool variable_is_recorded(const char *variable);

/* These give the redactor the secrets in this process's environment, in the operator's variables, and in a request. */
void secrets_note_environment(struct redactor *redactor);
void secrets_note_given(struct redactor *redactor, const string_list *variables);
void secrets_note_request(struct redactor *redactor, const struct request *request);

/* Redacts every text in a fact, except the names of nodes and devices. */
void secrets_hide_in_fact(struct redactor *redactor, json_t *record);
/* The same for a record that was read from a file, such as a result. */
void secrets_hide_in_record(const struct shape *shape, void *record);
/* Returns what may be stored of the plan's value at a path such as "slurm.srun_options". The caller frees it. */
char *secrets_hide_in_setting(const char *path, const char *value);
/* Applies secrets_hide_in_setting to each setting of a plan in JSON. */
void secrets_hide_in_plan(json_t *plan);

/* Lists the flags that the user must give again, because their values were not recorded in a stored plan. */
void plan_list_unrecorded(const struct plan *plan, struct text *flags);
/* Fails if the plan still lacks a setting that was not recorded. The error names the flags to give. */
bool plan_require_recorded(const struct plan *plan, struct error *err);
/* Whether a pod patch is only the placeholder for a patch that was not recorded. */
bool patch_is_unrecorded(const json_t *patch);
