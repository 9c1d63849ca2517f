/* What the files that judge the links check share. */
#pragma once

#include "base/text.h"
#include "checks/links/analysis/analysis.h"
#include "judge/findings.h"

/* links.c: the findings, and the result's `fabric`. */
void judge_links(struct judge *judge);
/* The result's `links`. */
void judge_list_links(struct judge *judge);
void judge_add_links_summary(struct text *line, const struct result *result);

/* links_ports.c: NICs and nodes. It sets each port's status. */
void judge_ports(struct judge *judge, const struct link_analysis *analysis);
/* links_undecided.c: ports that are slow with nothing to single them out, and those that were not measured. */
void judge_undecided_ports(struct judge *judge, const struct link_analysis *analysis, const struct rail_view *rail);
/* links_fabric.c: uplinks, rails and the whole. */
void judge_fabric(struct judge *judge, const struct link_analysis *analysis);
/* links_uplinks.c: the nodes behind a thin uplink that no topology names. */
void judge_group(struct judge *judge, const struct link_analysis *analysis, const struct rail_view *rail);
/* The result's `uplinks`, and a note on those that these nodes can't fill. */
void judge_uplink_proof(struct judge *judge, const struct link_analysis *analysis);
/* links_dips.c: the evidence against an intermittent port. */
void describe_dips(struct text *text, const struct link_analysis *analysis, size_t port);
/* Dips that were traced to neither end, once the other findings are in. */
void judge_open_dips(struct judge *judge, const struct link_analysis *analysis);
/* nvlinks.c */
void judge_nvlinks(struct judge *judge);

/* links_words.c */
/* How the failed and slow readings of some ports went. */
struct symptoms {
    int slow, lossy, dead, stalled;
    int resending;      /* of the slow ones, those in which the port had to send packets again */
    const char *detail; /* of one that failed */
};

void symptoms_add(struct symptoms *symptoms, const struct reading *reading);
const char *symptoms_cause(const struct symptoms *symptoms);
/* From two scores: whether host memory makes up most of what is missing from the GPU. */
bool is_fast_from_host(double from_host, double from_gpu);
/* "rail 3 (mlx5_3)" */
void add_rail_name(struct text *text, const struct link_analysis *analysis, const struct rail_view *rail);
/* "gpu041 mlx5_3, gpu042 mlx5_3 and 12 more" */
void add_port_names(struct text *text, const struct link_analysis *analysis, const int_list *ports);
/* "gpu[041-072]" */
void add_node_list(struct text *text, const struct link_analysis *analysis, const int_list *ports);
/* What a technician needs to find a NIC of the port, as a sentence that follows others. Nothing if none is known. */
void add_whereabouts(struct text *text, const struct judge *judge, const struct port *port, const char *nic);
/* The result's copy of a port, made no better than `status`. */
struct port *worsen_port(struct judge *judge, size_t index, enum status status);
