/* Reading a node's inventory. It puts no load on anything. */
#pragma once

#include "base/network.h"
#include "model/inventory.h"

/* The machine, its settings, its NICs and the GPUs on its bus. It does not ask the GPUs' driver, which can hang. */
void probe_system(struct inventory *node, const char *control_interface);
/* Whether libfabric loads, which takes a while. */
void probe_fabric(struct inventory *node);
/* From the driver, NVML and NCCL, which can. What is missing is recorded, and is not an error. */
void probe_gpus(struct inventory *node);
/* "gpu3", by nvidia-smi's number where NVML answers and else by CUDA's. The caller frees it. */
char *probe_gpu_name(const char *pci, int64_t ordinal);

/* probe_bus.c */
/* Lists the NVIDIA GPUs and the other accelerators. */
void probe_bus(struct inventory *node);
/* A file of the device at an address, which may be NULL. UNKNOWN or NaN if it holds no such value. */
int64_t probe_pci_count(const char *address, const char *file);
int64_t probe_pci_lanes(const char *address, const char *file);
double probe_pci_gts(const char *address, const char *file);
/* The most that a device's link can carry, raw; or NaN. */
double probe_link_gbs(const char *address);
/* The same for the narrowest link on a PCI path. NaN unless every link up to the CPU can be read. */
double probe_host_link_gbs(const char *path);

/* probe_nics.c */
void probe_nics(struct inventory *node, const char *control_interface);
/* A file in the folder of an RDMA port, as system_file_read gives it. */
char *probe_port_file(const char *nic, const char *file);
/* As network_interfaces, or for a copy of a node's files, as far as they show. */
void probe_interfaces(bool offline, interface_list *interfaces);
/* The bridges from a root complex down to the device at an address, for the caller to free; or NULL. */
char *probe_pci_path(const char *address);
/* The maker, part and serial number in the first page of a module's EEPROM, for the caller to free; or NULL. */
char *probe_cable_label(const unsigned char *page, size_t length);

/* probe_access.c */
/* Whether sysfs names a file under /dev/infiniband for an RDMA device, and it is not there. */
bool probe_lacks_device_file(const char *device);
/* Tries to open each of the node's RDMA ports. */
void probe_rdma_access(struct inventory *node);
/* Counts the GPUs that a container or a device cgroup was given. */
void probe_gpu_access(struct inventory *node);
