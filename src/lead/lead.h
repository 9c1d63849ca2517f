/* The agent that leads: it runs the plan's checks on every node, and streams the facts to the operator's command. */
#pragma once

#include "agent/agent.h"
#include "model/facts.h"

/* Returns when the plan is done, or it stops leading. `begin` has:
 *   request, catalog
 *   members     [[tag, node]]: the agents that answered the call
 *   ranked      each member is one rank of mpirun's, and not one node
 *   may_resign  another could lead, if most of the others can't reach this one
 *   libs, detach
 *   sweeps, checks_done, retired    from the leads before: how many sweeps they began, and judge_excluded_nodes
 *   resumed_at_s  and how far they got with the check in hand */
void lead_run(struct agent *agent, const json_t *begin);

/* What its station passes on. Messages are borrowed. */
/* False unless the caller is awaited. */
bool lead_admit(struct lead *lead, struct control_conn *wire, const json_t *join);
void lead_hear_own_agent(struct lead *lead, json_t *message);
void lead_hear_piece(struct lead *lead, json_t *piece);
void lead_tick(struct lead *lead, double step_s);
/* The reason goes into the end record of a detached run. An attached one gets that from its command. */
void lead_stop(struct lead *lead, enum ending reason, const char *detail);
