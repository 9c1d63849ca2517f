/* A round-robin schedule, in which each of `count` members is paired once with every other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

static inline size_t round_robin_turns(size_t count)
{
    return count < 2 ? 0 : count - 1 + count % 2;
}

/* Gives pair number `pair` of a turn, where `pair` is less than (count + 1) / 2. False if it has only one member,
 * which happens once in each turn if `count` is odd. */
static inline bool round_robin(size_t count, size_t turn, size_t pair, size_t *first, size_t *second)
{
    size_t circle = round_robin_turns(count);
    if (!circle)
        return false;
    *first = (turn + pair) % circle;
    *second = pair ? (turn + circle - pair) % circle : circle;
    return *second < count;
}
