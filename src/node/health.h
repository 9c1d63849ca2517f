/* Reads a node's health for doctor. It needs no root, and puts no load on anything. */
#pragma once

#include "model/inventory.h"

/* health_system.c */
/* Reads the kernel's version and the machine's model, and whether this is a virtual machine or a container. */
void health_read_machine(struct health *health);
/* Reads sysfs, procfs and the kernel's log, none of which can hang. Call it after probe_system. It covers the GPUs on
 * the PCI bus and those in `node->gpus`. */
void health_read_system(struct inventory *node);
/* Group 1 of the first line of a system file that matches the pattern, for the caller to free; or NULL. */
char *health_find_in_file(const char *path, const char *pattern);

/* health_gpus.c */
/* Asks the GPUs' management library, which can hang. */
void health_read_gpus(struct inventory *node);
/* Replaces probe_gpus for a copy of a node's files. It reads the GPUs and the driver's version from procfs. */
void health_read_driver_files(struct inventory *node);

/* health_kernel_log.c */
void health_read_kernel_log(struct health *health);
/* health_pci.c */
void health_read_pci(struct inventory *node);
/* health_settings.c */
void health_read_settings(struct health *health);
