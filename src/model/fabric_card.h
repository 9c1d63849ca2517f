/* The first step in assigning NIC roles: finding which kind of RDMA card a node uses for its compute fabric. */
#pragma once

#include "model/plan.h"

/* A node's GPUs and RDMA ports, and what the plan expects of them. Every step of the assignment reads it. */
struct nic_layout {
    const struct inventory *node;
    const struct request *request;
    int64_t expected_nics;   /* from the plan or the platform; UNKNOWN if neither says */
    double expected_gbit;    /* from the plan or the platform; NaN if neither says */
    const char *nccl_choice; /* NCCL_IB_HCA, or NULL if it is unset or only a prefix of every device's name */
    LIST(const char *) gpus; /* the PCI paths of all GPUs on the bus, with NULL for one that has none */
    nic_list ports;          /* the RDMA ports, apart from those that manage NVSwitches */
};

void nic_layout_init(struct nic_layout *layout, const struct inventory *node, const struct request *request);
void nic_layout_free(struct nic_layout *layout);
/* How many GPUs share a PCIe switch with the device at `path`. */
size_t nic_layout_gpus_near(const struct nic_layout *layout, const char *path);
/* Returns a port that stands for the fabric's kind of card: the fastest active one, or any one if none is active.
 * Returns NULL if the node has no RDMA fabric. */
const struct nic *nic_layout_fabric_card(const struct nic_layout *layout);
