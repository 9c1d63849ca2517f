/* The hardware and the algorithm of a sweep: from the order where it speaks, and else from what the nodes reported. */
#pragma once

#include "judge/expected_hardware.h"
#include "sweep/expected/formulas.h"

/* The driver's name for the sweep's first GPU, or NULL. */
const char *sweep_gpu_model(const struct sweep *sweep);
/* The machines of the order or the platform that the sweep may have run on: at least one. */
void sweep_machines(const struct facts *facts, const struct catalog *catalog, const struct sweep *sweep,
                    machine_list *machines);
/* The sweep as `collective` on `machine`, at its largest size. The layout borrows from all three. */
struct layout sweep_layout(const struct facts *facts, const struct catalog *catalog, const struct sweep *sweep,
                           enum collective collective, const struct machine *machine);
/* The same on the first of its machines, and as the first collective that it may be. */
struct layout sweep_first_layout(const struct facts *facts, const struct catalog *catalog, const struct sweep *sweep);
/* The first route on which NCCL found no multicast, else the first with no NVLS channel, else NULL. */
const struct route *sweep_route_without_nvls(const struct sweep *sweep);
