/* Finds the root causes of the errors in any number of logs. Memory use depends on the number of hosts, and not on
 * the number of lines. */
#pragma once

#include "base/map.h"
#include "model/facts.h"
#include "parse/logs/log_rules.h"

struct error_group;

struct diagnosis {
    struct log_matcher matcher;
    struct regex *host, *init, *world;
    LIST(struct error_group) groups;
    struct map indexes;    /* into `groups`, by a key that similar lines share */
    struct set hosts;      /* that NCCL has named together with a rank */
    struct map rank_hosts; /* for each rank of the largest communicator, its host's position in `hosts` */
    int64_t ranks;
    size_t unknown_kinds;
};

void diagnosis_init(struct diagnosis *diagnosis, const struct catalog *catalog);
void diagnosis_free(struct diagnosis *diagnosis);

/* Clears the errors, so that another node's lines can be read. */
void diagnosis_reset(struct diagnosis *diagnosis);

struct log_line {
    const char *text;
    const char *host; /* overrides the host that the text names; or NULL */
    const char *file; /* or NULL */
    int64_t number;
};

/* True if the line matches a log rule that is not harmless. */
bool diagnosis_read(struct diagnosis *diagnosis, const struct log_line *line);
/* Adds a launcher's report that a process ended. It is left out of the result if another error explains it.
 * `specific` says that the report gives the reason. */
void diagnosis_add_exit(struct diagnosis *diagnosis, const char *cause, const char *node, const char *quote,
                        bool specific);
/* Records whether the run survived the unknown errors since the last call. If it did, they are only warnings. */
void diagnosis_note_outcome(struct diagnosis *diagnosis, bool survived);

struct diagnosis_options {
    /* The lines are from our own run, which reports unknown errors itself. An error that either end of a link may cause
     * then names no node. */
    bool live;
    bool ending_known; /* the end of the run is explained, so follow-on errors alone are not reported */
};
/* Appends the root causes. */
void diagnosis_conclude(struct diagnosis *diagnosis, struct diagnosis_options options, incident_list *incidents);
