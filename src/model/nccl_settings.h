/* What NCCL's variables say about the paths that it may take. `settings` is a list of NAME=VALUE. */
#pragma once

#include "base/memory.h"

bool setting_is_on(const string_list *settings, const char *name);
bool settings_ask_for_tcp(const string_list *settings);
/* The name of the variable that turns peer-to-peer access off, or NULL. */
const char *setting_that_disables_p2p(const string_list *settings);
/* Whether a variable such as NCCL_P2P_LEVEL is set to NCCL's lowest level, which turns the path off for all devices. */
bool level_is_off(const string_list *settings, const char *name);
