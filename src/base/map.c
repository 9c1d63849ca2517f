#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#define uthash_malloc(bytes) xcalloc(1, bytes)
#include <uthash.h>

/* One entry of the hash table. It borrows its key from the item at `position`. */
struct key_index {
    size_t position;
    UT_hash_handle hh;
};

static int64_t find(struct key_index *index, const char *key)
{
    struct key_index *entry = NULL;
    if (key)
        HASH_FIND_STR(index, key, entry);
    return entry ? (int64_t)entry->position : -1;
}

/* Returns the copy of the key, which the item must own. */
static char *insert(struct key_index **index, const char *key, size_t position)
{
    struct key_index *entry = xcalloc(1, sizeof *entry);
    char *copy = xstrdup(key);
    entry->position = position;
    HASH_ADD_KEYPTR(hh, *index, copy, (unsigned)strlen(copy), entry);
    return copy;
}

static void index_free(struct key_index **index)
{
    struct key_index *entry = *index, *next;
    HASH_CLEAR(hh, *index);
    for (; entry; entry = next) {
        next = entry->hh.next;
        free(entry);
    }
}

bool set_add(struct set *set, const char *key)
{
    if (!key || set_has(set, key))
        return false;
    char *copy = insert(&set->index, key, set->count);
    *PUSH(set) = copy;
    return true;
}

bool set_has(const struct set *set, const char *key)
{
    return set_position(set, key) >= 0;
}

int64_t set_position(const struct set *set, const char *key)
{
    return find(set->index, key);
}

void set_free(struct set *set)
{
    index_free(&set->index);
    EACH (key, set)
        free(*key);
    list_free(set);
}

static struct map_item *item_for(struct map *map, const char *key)
{
    int64_t position = find(map->index, key);
    if (position >= 0)
        return &map->at[position];
    char *copy = insert(&map->index, key, map->count);
    struct map_item *item = PUSH(map);
    item->key = copy;
    return item;
}

void map_put(struct map *map, const char *key, int64_t value)
{
    if (key)
        item_for(map, key)->value = value;
}

int64_t map_add(struct map *map, const char *key, int64_t amount)
{
    return key ? item_for(map, key)->value += amount : 0;
}

int64_t map_get(const struct map *map, const char *key, int64_t missing)
{
    int64_t position = find(map->index, key);
    return position < 0 ? missing : map->at[position].value;
}

bool map_has(const struct map *map, const char *key)
{
    return find(map->index, key) >= 0;
}

void map_free(struct map *map)
{
    index_free(&map->index);
    EACH (item, map)
        free(item->key);
    list_free(map);
}

void groups_add(struct groups *groups, const char *key, int64_t member)
{
    if (!key)
        return;
    int64_t position = find(groups->index, key);
    if (position < 0) {
        position = (int64_t)groups->count;
        char *copy = insert(&groups->index, key, groups->count);
        PUSH(groups)->key = copy;
    }
    *PUSH(&groups->at[position].members) = member;
}

const int_list *groups_get(const struct groups *groups, const char *key)
{
    int64_t position = find(groups->index, key);
    return position < 0 ? NULL : &groups->at[position].members;
}

void groups_free(struct groups *groups)
{
    index_free(&groups->index);
    EACH (group, groups) {
        free(group->key);
        list_free(&group->members);
    }
    list_free(groups);
}
