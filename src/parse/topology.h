/* Reading which switch each node or NIC is on: Slurm's topology, the output of ibnetdiscover, or Kubernetes' nodes. */
#pragma once

#include "base/lines.h"
#include "model/topology.h"

/* The content tells the format. It adds to `plugs`, and fails if it finds none. */
bool topology_read(struct lines *lines, switch_port_list *plugs, struct error *err);
/* From the labels in the output of `kubectl get nodes -o json`. */
void topology_of_kubernetes(const json_t *nodes, switch_port_list *plugs);
