/* Reading a node's health, for doctor. It needs no root, and puts no load on anything. */
#pragma once

#include "model/inventory.h"

/* Its kernel and maker, and whether it is a virtual machine or a container. */
void health_read_machine(struct health *health);
/* After probe_system. From sysfs, procfs, the kernel's log and the environment, none of which can hang. The GPUs are
 * those on the bus and those in `node->gpus`. */
void health_read_system(struct inventory *node);
/* From NVML, which can. */
void health_read_gpus(struct inventory *node);
/* In place of probe_gpus, for a copy of a node's files: the GPUs and the driver, as procfs lists them. */
void health_read_driver_files(struct inventory *node);

/* examine_bus.c: the GPUs and NICs on the PCI bus, and the bridges above them. */
void health_read_pci(struct inventory *node);
/* examine_settings.c: the environment, nccl.conf, and the topology file that they name. */
void health_read_settings(struct health *health);
