/* The Process Management Interface of MPICH's mpiexec, version 1.1. It is lines of NAME=VALUE on the socket in PMI_FD.
 * MPICH builds its own client into libmpi, so there is no library to load. */
#pragma once

#include "base/error.h"

/* Every rank of the job calls it once, and only rank 0 passes a `text`. It returns that text, for the caller to free.
 * It returns NULL with an error on failure, or if mpiexec or another rank is silent for `timeout_s`. */
char *pmi_broadcast(const char *key, const char *text, double timeout_s, struct error *err);
