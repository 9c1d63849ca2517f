/* How the findings of the links check write rails, ports and nodes. */
#pragma once

#include "base/text.h"
#include "checks/links/analysis/analysis.h"
#include "judge/findings.h"

/* Returned by value, so that its text can be an argument of printf. */
struct long_label {
    char text[160];
};

/* "rail 3 (mlx5_3)" */
struct long_label rail_label(const struct link_analysis *analysis, const struct rail_state *rail);
/* "gpu041 mlx5_3, gpu042 mlx5_3 and 12 more" */
void add_port_names(struct text *text, const struct link_analysis *analysis, const int_list *ports);
/* "gpu[041-072]" */
void add_node_list(struct text *text, const struct link_analysis *analysis, const int_list *ports);
/* Appends a sentence with what a technician needs to find a NIC of the port. It appends nothing if nothing is known. */
void add_location(struct text *text, const struct judge *judge, const struct port *port, const char *nic);
