/* What the Slurm launcher tells the sweeps by the user's own nccl-tests. */
#pragma once

/* An agent's variable. It holds the --gres of a job step that the agent starts, such as "gpu:{gpus},nic:8". It is empty
 * where Slurm manages no device. */
#define SRUN_GRES_VARIABLE "SHAKEDOWN_SRUN_GRES"
