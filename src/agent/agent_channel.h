/* A worker's channel to its agent, and the bootstrap that is built on it. Every exchange goes through the agent to the
 * lead, so the lead knows which workers have reached a barrier and which have not. */
#pragma once

#include <stdio.h>

#include "agent/message.h"
#include "net/bootstrap.h"

struct agent_channel {
    struct bootstrap bootstrap; /* it must be the first member */
    FILE *from_agent;
    struct message start; /* the agent's MESSAGE_START_WORKER */
};

/* Reads the task from CHILD_CHANNEL. The channel must be closed even if this fails. */
bool agent_channel_open(struct agent_channel *channel, struct error *err);
/* Any thread of a worker may call it. */
void agent_channel_send(const struct message *message);
void agent_channel_close(struct agent_channel *channel);
