/* Checking, stopping and removing a detached lead, with shell scripts that run on the lead's node.
 *
 * These are the operations of `struct detach_ops` for every launcher that has `shell_words`. */
#pragma once

#include "launch/detached.h"

bool detached_lead_get_status(const struct detached_handle *handle, struct detached_status *status, struct error *err);
bool detached_lead_cancel(const struct detached_handle *handle, bool force, struct error *err);
bool detached_lead_remove(const struct detached_handle *handle, const char *folder, struct error *err);
