/* A run in progress, as the operator's command sees it: a seat for each agent, and the lines that lead to them.
 *
 * The code that drives it is sequential. It waits by turning the event loop, and every wait ends when `stopping`. */
#pragma once

#include "agent/lib_transfer.h"
#include "base/child.h"
#include "model/facts.h"
#include "net/control_conn.h"

/* A launcher's child process, or a rank's connection. */
struct line {
    struct launch *launch;
    struct child *child;
    struct control_conn *wire;
    size_t first_seat, seats;
    bool open;
    bool never_spoke; /* it was still open, and had printed nothing, when the wait for it ended */
    bool fed;         /* nothing is owed to its input but messages */
    double ended_s;
    struct child_end end;
    struct text said; /* its last few lines that were no messages */
};

enum seat_state {
    SEAT_EMPTY,
    SEAT_CALLING, /* its line has been opened */
    SEAT_OFFERED, /* its script has said whether it needs the program */
    SEAT_LOADING,
    SEAT_READY,
    SEAT_OUT,
};

struct seat {
    char *tag, *node;
    char *host; /* as SSH takes it, or NULL */
    struct line *line;
    enum seat_state state;
    double since_s, heard_s;
    int attempts;
    struct text partial; /* of a message */
    json_t *here;        /* its answer to the last call */
    bool starts_line;    /* it can't share a line with the seat before it */
    bool needs_program, has_resigned, is_leaving;
};

struct held_message {
    json_t *message;
    double until_s;
};

struct launch_events {
    void (*on_nodes)(void *owner);                  /* the request has them now; it comes before any record */
    void (*on_record)(void *owner, json_t *record); /* takes the reference */
    void (*on_log)(void *owner, const char *node, const char *line); /* a NULL node is the launcher */
    void (*on_progress)(void *owner, const char *line);
    void (*on_waiting)(void *owner, const char *line); /* progress that is a wait for the scheduler or another run */
    void (*on_note)(void *owner, const char *line);    /* a line that stays */
};

struct launch {
    /* Set by the owner. */
    const struct launcher *launcher;
    struct request *request;
    const struct catalog *catalog;
    const struct facts *facts;       /* that its records have gone into */
    struct library_files *libraries; /* or NULL */
    bool detach;
    const struct launch_events *events;
    void *owner;

    /* Set by the launcher. */
    void *own;
    bool ranked;  /* the seats are ranks of another program's job, which ends if one is lost */
    bool guarded; /* see station.h */

    uv_loop_t loop;
    uv_timer_t ticker;
    double now_s, pinged_s; /* by ticks, so that time stands still while this process does */
    struct conn_params terms;
    struct redactor redactor; /* for what the launcher prints, before that is cut short */
    LIST(struct seat) seats;
    json_t *seat_indexes; /* by tag */
    LIST(struct line *) lines;

    int64_t epoch;
    struct seat *lead;
    bool leading;            /* the lead has said that it does */
    json_t *done, *detached; /* the lead's messages of those types */

    bool following;                 /* the lead's messages may be held back */
    LIST(struct held_message) held; /* a report of a lost node that waits for the launcher, and all that followed it */

    json_t *doubt; /* the `done` of a lead that lost touch with others, until an incident explains that */

    bool stopping, hurried;
    enum ending reason;
    struct error detail;
};

/* Fills all but the owner's part. */
bool launch_open(struct launch *launch, struct error *err);
/* conduct.c: returns when the facts have their end record, the lead has detached, or `reason` says why neither. */
void launch_conduct(struct launch *launch);
/* The first reason holds. */
void launch_stop(struct launch *launch, enum ending reason, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Returns when nothing of the run is left, or waiting for that is no use. The loop then has only the owner's handles.
 */
void launch_close(struct launch *launch);

/* For the launchers. */
void launch_turn(struct launch *launch);
/* The launcher's `has_ended`, if it has one. */
bool launch_job_has_ended(struct launch *launch);
void launch_progress(struct launch *launch, const char *format, ...) __attribute__((format(printf, 2, 3)));
void launch_waiting(struct launch *launch, const char *format, ...) __attribute__((format(printf, 2, 3)));
void launch_note(struct launch *launch, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* All seats are added before any line is. */
struct seat *launch_add_seat(struct launch *launch, const char *tag, const char *node);
/* Opens the journal with the request's nodes. */
void launch_announce_nodes(struct launch *launch);
/* Takes the record's reference. */
void launch_record(struct launch *launch, json_t *record);
/* Records an incident of the check in hand. The node may be NULL. */
void launch_incident(struct launch *launch, const char *cause, const char *node, const char *detail);
/* Puts a seat out, with an incident unless `cause` is NULL. */
void seat_lose(struct launch *launch, struct seat *seat, const char *cause, const char *detail);
/* Takes the message's reference. */
void seat_send(struct seat *seat, json_t *message);
/* conduct.c: a whole message of an agent's, which is borrowed. */
void seat_hear(struct launch *launch, struct seat *seat, json_t *message);
/* delivery.c: a word of the script that runs before the agent. */
void seat_hear_script(struct launch *launch, struct seat *seat, const char *word);

/* line.c. A line serves adjacent seats, and is the launch's to free. One that can't start has ended, and `said` why. */
struct line *line_start(struct launch *launch, struct seat *first, size_t seats, const string_list *words,
                        enum parent_death_signal tether);
/* For an agent on this machine. */
void line_start_here(struct launch *launch, struct seat *seat);
void line_adopt(struct launch *launch, struct seat *seat, struct control_conn *wire);
/* The message is borrowed, and NULL shows that we live. */
void line_send(struct line *line, const json_t *message);
/* Its agents end in order. */
void line_dismiss(struct line *line);
void line_end(struct line *line);
/* Why it ended, in its own words if it had any. */
const char *line_last_words(struct line *line);
