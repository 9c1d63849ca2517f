/* The agent's process. It answers the command over the launcher's line, listens for other agents, and either follows
 * the lead or is the lead. It ends when it has neither a lead to work for nor a command to hear from. */
#pragma once

#include "agent/lib_transfer.h"
#include "net/connect.h"

struct agent {
    uv_loop_t *loop;
    const char *tag;
    struct channel from_command, to_command;
    int silent_ticks;   /* since the command's last word */
    int orphaned_ticks; /* since its line ended */
    int spool;          /* where the lead of a detached run writes in place of the line, or -1 */
    uv_timer_t ticker;
    uv_signal_t termination;

    struct conn_params terms;
    struct listener *listener;
    json_t *place; /* where it listens */
    int claim;     /* the socket that marks this node as under test, or -1 */
    bool guarded;  /* its secret may be guessed, so it takes only what `bench` would do anyway */

    int64_t epoch; /* one for each lead */
    json_t *call;  /* that it has yet to answer */
    int call_ticks;
    json_t *begin;     /* the order to lead, until it does */
    struct lead *lead; /* while it leads */
    struct connect_attempt *dial;
    struct control_conn *to_lead;
    bool lead_lives; /* it resigned, or was still to be heard when the roll was called */
    bool terminated;

    struct worker_pool *pool;
    struct cleanup cleanup;
    struct lib_cache lib_cache;
};

/* `shakedown agent TAG SILENCE` */
bool agent_run(const char *tag, const char *silence, struct error *err);

/* For the lead. Takes the message's reference. */
void agent_tell_command(struct agent *agent, json_t *message);
/* A message of the lead's, which is borrowed. */
void agent_on_message(struct agent *agent, json_t *message);
/* Whether a guarded agent obeys that message. It obeys only what `bench` needs, so a new task is refused. */
bool weak_secret_allows(const json_t *message);
