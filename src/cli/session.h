/* What run, bench and analyze share: facts go into the journal as they come, and are judged and reported at the end. */
#pragma once

#include <stdio.h>

#include "cli/flags.h"
#include "model/facts.h"
#include "model/secrets.h"
#include "report/run_folder.h"

struct session {
    const struct arguments *arguments;
    const struct kubernetes_plan *kubernetes; /* the way to the cluster, of which the journal has only a part */
    struct catalog catalog;
    struct facts facts;
    struct folder folder;
    struct redactor redactor;
    double opened_s;      /* NaN where the run's time is not this command's */
    bool of_batch_job;    /* which has drained what it was to drain */
    struct result result; /* after session_finish */
    struct error trouble; /* the first failure to keep a fact or a log; its message is empty if there was none */

    /* Optional. Each is called after the record or line has been kept. */
    void (*on_record)(struct session *session, const json_t *record);
    void (*on_log)(struct session *session, const char *line);
    void *owner;
};

#define AUTO_SESSION AUTO(session_close) struct session

/* Opens the folder, if `--out` or `always_folder` ask for one. */
bool session_open(struct session *session, const struct arguments *arguments, bool always_folder, struct error *err);
/* Records the plan, which comes first. */
void session_begin(struct session *session);
/* In place of both, for a run that was detached. */
bool session_resume(struct session *session, const struct arguments *arguments, const char *folder, struct error *err);
/* Takes the record's reference. */
void session_record(struct session *session, json_t *record);
/* A NULL node is the launcher, whose lines `on_log` does not get. */
void session_log(struct session *session, const char *node, const char *printed);
/* Judges, writes the folder and prints the result: as text to `text_stream`, in any other format to stdout. Returns
 * the exit code. */
int session_finish(struct session *session, FILE *text_stream);
void session_close(struct session *session);
