/* What doctor reads on a node, beyond its GPUs and NICs. A count or flag that could not be read is UNKNOWN. */
#pragma once

#include "base/shape.h"

struct pcie {
    int64_t width, max_width, slot_width; /* in lanes: now, and the most that the device and its bridge can do */
    double gts, max_gts, slot_gts;
    int64_t numa_node;
};

struct gpu_health {
    char *pci, *pci_path, *vbios, *serial, *uuid;
    struct pcie pcie;
    char *iommu; /* its group's type: "identity" passes addresses through */
    int64_t ecc_enabled, uncorrected_errors, remap_pending, remap_failed;
    string_list slowdowns;
    int64_t users;
    char *unanswered; /* why NVML said nothing about it */
};

struct interface_health {
    char *name;
    char *address; /* NULL where only files were read */
    bool up, link_local;
};

struct setting {
    char *name, *value;
    char *source; /* a file and line; NULL for the environment */
};

/* The file that NCCL_TOPO_FILE names. */
struct topology_file {
    char *trouble;
    string_list addresses, gpus;
};

enum health_source {
    SOURCE_MEMLOCK,
    SOURCE_SHM,
    SOURCE_KERNEL_LOG,
    SOURCE_ACS,
    SOURCE_NVML,
    SOURCE_DRIVER_FILES,
    SOURCE_NCCL_CONF,
};

struct health {
    bool examined;
    bool offline; /* read from a copy of its files, with no driver to ask */
    char *kernel;
    char *product, *serial, *bios; /* from DMI, whose serial number only root can read */
    bool virtual, in_container, arm;
    LIST(struct gpu_health) gpus;
    LIST(struct interface_health) interfaces; /* that have an address, in the kernel's order */
    int64_t verbs_devices;                    /* under /dev/infiniband */
    bool lacks_rdma_cm;                       /* its file there, or the right to open it */
    char *peer_memory;                        /* the module that is loaded */
    int64_t open_driver;
    int64_t nvswitches, fabric_manager;
    string_list redirecting_bridges; /* by ACS */
    int64_t memlock_bytes;           /* UNKNOWN too where there is no limit */
    int64_t shm_bytes, shm_free_bytes;
    string_list kernel_lines; /* about Xids */
    LIST(struct setting) settings;
    struct topology_file topology_file;
    string_list unread;         /* what could not be read, and the command that would */
    choice_list unread_sources; /* the same, for a sign-off to compare. Format 1 has none */
};

extern const struct shape pcie_shape, health_shape, gpu_health_shape;

void health_add_unread(struct health *health, enum health_source source, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The one that NCCL would see: the environment's, else the first in its files. NULL if there is none. */
const struct setting *health_setting(const struct health *health, const char *name);
/* Its value, or NULL. */
const char *health_value(const struct health *health, const char *name);
/* How RDMA reaches GPU memory: "nvidia_peermem", "DMA-BUF", or NULL if nothing shows that it can. */
const char *health_gpudirect(const struct health *health);

/* The two parts of a NIC's name, such as "mlx4_0:2". The port is 1 if the name has none. The caller frees the device.
 */
char *nic_device(const char *name);
long nic_port(const char *name);

/* Whether a device or interface is chosen by a value of NCCL_IB_HCA or NCCL_SOCKET_IFNAME, by NCCL's rules. An empty
 * or NULL value chooses all. */
bool nccl_selects(const char *value, const char *name);
/* The same for one entry of such a list. `exact` is for a list that starts with "=". */
bool nccl_entry_matches(const char *entry, bool exact, const char *name);
/* Splits it. Returns whether it excludes. */
bool nccl_list_read(const char *value, string_list *entries, bool *exact);
