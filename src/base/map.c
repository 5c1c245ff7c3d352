#include "src/base/map.h"

#include <stdlib.h>

static uint32_t index_of(const struct ud_map *map, const struct ud_entry *entry)
{
    return ud_map_hash(entry->key[0], entry->key[1]) & map->mask;
}

static struct ud_entry **bucket_of(struct ud_map *map, const struct ud_entry *entry)
{
    return map->buckets ? &map->buckets[index_of(map, entry)] : &map->only_bucket;
}

static void put(struct ud_map *map, struct ud_entry *entry)
{
    struct ud_entry **bucket = bucket_of(map, entry);
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(struct ud_map *map)
{
    uint32_t size = 4 * (map->mask + 1);
    struct ud_map larger = {calloc(size, sizeof(struct ud_entry *)), NULL, size - 1, map->count};
    if (!larger.buckets)
        return;
    for (struct ud_entry *entry = ud_map_next(map, NULL), *next = NULL; entry; entry = next) {
        next = ud_map_next(map, entry);
        put(&larger, entry);
    }
    free(map->buckets);
    *map = larger;
}

void ud_map_add(struct ud_map *map, struct ud_entry *entry, uint64_t first, uint64_t second)
{
    if (map->count > map->mask + 1)
        grow(map);
    entry->key[0] = first;
    entry->key[1] = second;
    put(map, entry);
    map->count++;
}

void ud_map_remove(struct ud_map *map, struct ud_entry *entry)
{
    struct ud_entry **link = bucket_of(map, entry);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    map->count--;
}

struct ud_entry *ud_map_next(const struct ud_map *map, const struct ud_entry *entry)
{
    if (entry && entry->next)
        return entry->next;
    if (!map->buckets)
        return entry ? NULL : map->only_bucket;
    for (uint32_t index = entry ? index_of(map, entry) + 1 : 0; index <= map->mask; index++)
        if (map->buckets[index])
            return map->buckets[index];
    return NULL;
}

void ud_map_free(struct ud_map *map)
{
    free(map->buckets);
    *map = (struct ud_map){0};
}
