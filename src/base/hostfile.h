/* Reads a hostfile, in the form of Open MPI (`gpu1 slots=8`), MPICH (`gpu1:8`), pdsh, a table or a plain list. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

/* Appends each host once, in the file's order. Counts of slots are checked and then ignored. */
bool hostfile_read(const char *path, string_list *hosts, struct error *err);
