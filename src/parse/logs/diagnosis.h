/* From the errors in any number of logs to their first causes. Memory follows the number of hosts, not of lines. */
#pragma once

#include "model/facts.h"
#include "parse/logs/log_rules.h"

struct trace;

struct diagnosis {
    struct signs signs;
    struct regex *host, *init, *world;
    LIST(struct trace) traces;
    json_t *indexes;    /* of the traces, by what makes their lines alike */
    json_t *rank_hosts; /* in the largest communicator */
    int64_t ranks;
    size_t unknown_kinds;
};

void diagnosis_init(struct diagnosis *diagnosis, const struct catalog *catalog);
void diagnosis_free(struct diagnosis *diagnosis);

/* Makes it ready for another node's lines. */
void diagnosis_forget(struct diagnosis *diagnosis);

struct log_line {
    const char *text;
    const char *host; /* where the caller knows better than the text; or NULL */
    const char *file; /* or NULL */
    int64_t number;
};

/* True if the line shows any sign that is not harmless. */
bool diagnosis_read(struct diagnosis *diagnosis, const struct log_line *line);
/* What a launcher said of a death. It takes no part if anything else explains that. */
void diagnosis_add_death(struct diagnosis *diagnosis, const char *cause, const char *node, const char *quote,
                         bool telling);
/* Says of the unknown errors since the last call whether their run got over them, which makes them warnings. */
void diagnosis_settle(struct diagnosis *diagnosis, bool outlived);
/* Appends the first causes. With `live`, a sign that either end of a link may show names no node, and unknown errors
 * are left to the run's own account. With `ending_known`, echoes alone are not reported. */
struct conclusion {
    bool live, ending_known;
};
void diagnosis_conclude(struct diagnosis *diagnosis, struct conclusion how, incident_list *incidents);
