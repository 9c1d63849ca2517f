/* Draws an SVG heat map of every NIC's rate, by node and rail. */
#pragma once

#include "base/text.h"
#include "model/result.h"

void heat_map_draw(const struct fabric *fabric, struct text *out);
