/* What the files that judge the doctor check share. */
#pragma once

#include "base/text.h"
#include "judge/findings.h"

/* doctor.c */
void judge_doctor(struct judge *judge);
void judge_add_doctor_summary(struct text *line, const struct result *result);
/* "NCCL_IB_HCA=mlx5 (/etc/nccl.conf:3)". The caller frees it. */
char *setting_words(const struct setting *setting);
/* The fix that gives the variable that value, or with NULL none, where `setting` has it now. */
void finding_fix_setting(struct finding *finding, const struct setting *setting, const char *name, const char *value);

/* Each in the file doctor_NAME.c. */
void judge_rdma(struct judge *judge, const struct inventory *node);
void judge_settings(struct judge *judge, const struct inventory *node);
void judge_peers(struct judge *judge);
/* A setting of the node's own keeps NCCL from `ports`. `right_value` is NULL if it should be unset. */
void judge_rdma_disabled(struct judge *judge, const struct inventory *node, const struct setting *setting,
                         const char *ports, const char *right_value);
/* Whether judge_rdma fails the port for being down. */
bool doctor_fails_port(const struct judge *judge, const struct inventory *node, const struct nic *nic);

/* rdma_access.c */
/* Whether software that keeps the node from RDMA is a fault. On one machine it may not be. */
bool rdma_is_needed(const struct judge *judge, const struct inventory *node);
void judge_rdma_access(struct judge *judge, const struct inventory *node);
