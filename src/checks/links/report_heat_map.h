/* Every NIC's rate, by node and rail, in SVG. */
#pragma once

#include "base/text.h"
#include "model/result.h"

void heat_map_draw(const struct fabric *fabric, struct text *out);
