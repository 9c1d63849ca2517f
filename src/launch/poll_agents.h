/* Asks all agents whether they are alive: before the first lead is chosen, and again when a lead is gone. */
#pragma once

#include "launch/launch.h"

/* On return, every agent has replied, or is marked lost with an incident. They return false if the run cannot go on. */
bool poll_agents_at_start(struct launch *launch);
bool poll_agents_after_lead(struct launch *launch);
