/* Sets and maps with strings as keys.
 *
 * A zeroed one is empty. Each copies its keys, and keeps its items in the order in which they were first added, so
 * EACH walks them in that order. A pointer to an item lasts until the next is added. A NULL key is never found, and
 * adding one does nothing. */
#pragma once

#include "base/memory.h"

struct key_index;

struct set {
    char **at;
    size_t count;
    struct key_index *index;
};

/* From a string to a whole number, such as a count or an index into a list. */
struct map {
    struct map_item {
        char *key;
        int64_t value;
    } * at;
    size_t count;
    struct key_index *index;
};

/* From a string to a list of whole numbers, such as the indexes of all the items that have something in common. */
struct groups {
    struct groups_item {
        char *key;
        int_list members;
    } * at;
    size_t count;
    struct key_index *index;
};

#define AUTO_SET AUTO(set_free) struct set
#define AUTO_MAP AUTO(map_free) struct map
#define AUTO_GROUPS AUTO(groups_free) struct groups

/* Returns whether the key is new. */
bool set_add(struct set *set, const char *key);
bool set_has(const struct set *set, const char *key);
/* The key's position in `at`, or -1. */
int64_t set_position(const struct set *set, const char *key);
void set_free(struct set *set);

void map_put(struct map *map, const char *key, int64_t value);
/* Adds to the key's value, which starts at 0. Returns the sum. */
int64_t map_add(struct map *map, const char *key, int64_t amount);
/* The key's value, or `missing` if the map does not have the key. */
int64_t map_get(const struct map *map, const char *key, int64_t missing);
bool map_has(const struct map *map, const char *key);
void map_free(struct map *map);

void groups_add(struct groups *groups, const char *key, int64_t member);
/* NULL if there is no such group. */
const int_list *groups_get(const struct groups *groups, const char *key);
void groups_free(struct groups *groups);
