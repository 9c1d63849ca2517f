/* Reads which switch each node or NIC is on, from Slurm's topology, the output of ibnetdiscover, or Kubernetes node
 * labels. */
#pragma once

#include "base/lines.h"
#include "model/switch_topology.h"

/* Detects the format from the content, and appends to `ports`. It fails if it finds no port. */
bool topology_read(struct lines *lines, switch_port_list *ports, struct error *err);
/* Reads the labels in the output of `kubectl get nodes -o json`. */
void topology_of_kubernetes(const json_t *nodes, switch_port_list *ports);
