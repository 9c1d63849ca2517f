/* The lead: the agent that runs the plan's checks on all the nodes, and sends the facts to the operator's command.
 * members.h has its state. */
#pragma once

#include "agent/agent.h"
#include "model/facts.h"

/* For agent_run. */
extern const struct lead_ops lead_ops;

/* Ends all jobs, and makes the lead return. In a detached run the reason goes into the end record. In any other run the
 * command writes that record. */
void lead_stop(struct lead *lead, enum end_reason reason, const char *detail);
