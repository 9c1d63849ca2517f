/* The limit on locked memory, which every buffer that is registered with an RDMA device counts against. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Fails with the cause `memlock-low` unless this process may lock that many bytes in all. */
bool memlock_check(int64_t bytes, struct error *err);
