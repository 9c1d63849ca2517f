/* The plan that goes into a batch script or into rendered pods, which run without the operator's command. */
#pragma once

#include "model/plan.h"

/* The keys in which the request's plan differs from its suite, without those that say where to run. A variable that may
 * be a secret is left out and added to `secrets`; the job stops unless it finds that variable in its environment.
 * NULL with an error. */
json_t *job_plan(const struct request *request, string_list *secrets, struct error *err);
