/* The variable through which the Slurm launcher tells a sweep how to start the user's own nccl-tests. */
#pragma once

/* It is set for each agent, and holds the --gres of a job step that the agent starts, such as "gpu:{gpus},nic:8". It is
 * empty if Slurm manages no device. */
#define SRUN_GRES_VARIABLE "SHAKEDOWN_SRUN_GRES"
