/* The bootstrap of a worker that an agent started. Everything goes through the agent to the lead, which thereby
 * knows who has arrived at a barrier and who has not. */
#pragma once

#include <stdio.h>

#include "net/bootstrap.h"

struct agent_channel {
    struct bootstrap bootstrap;
    FILE *from_agent;
    json_t *task; /* the agent's first message */
};

/* Reads the task from CHILD_CHANNEL. The relay must be closed even if this fails. */
bool agent_channel_open(struct agent_channel *relay, struct error *err);
/* Takes the message's reference. Any thread may call it. */
void agent_channel_send(struct agent_channel *relay, json_t *message);
void agent_channel_close(struct agent_channel *relay);
