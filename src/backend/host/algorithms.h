/* The host back end's collectives. At large sizes, each sends as little as possible over the busiest link. all_reduce,
 * all_gather and reduce_scatter use rings, broadcast and reduce use chains, and the rest use direct sends. */
#pragma once

#include "backend/backend.h"

/* Both return when this rank's part is done. */
bool algorithm_run(const struct call *call, struct error *err);
bool algorithm_stream(const struct transfer *transfer, struct error *err);
