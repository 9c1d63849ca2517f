/* The host back end's collectives. At large sizes each sends the least that it can over the busiest link: rings for
 * all_reduce, all_gather and reduce_scatter, chains for broadcast and reduce, and direct sends for the rest. */
#pragma once

#include "backend/backend.h"

/* Both return when this rank's part is done. */
bool algorithm_run(const struct call *call, struct error *err);
bool algorithm_stream(const struct transfer *transfer, struct error *err);
