/* Calling the roll of the agents: before the first lead is appointed, and again when a lead is gone. */
#pragma once

#include "launch/launch.h"

/* Each leaves every seat either out, with an incident, or here. False if the run can't go on. */
bool roll_call_first(struct launch *launch);
bool roll_call_after_lead(struct launch *launch);
