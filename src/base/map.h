/* The one hash map. Its entries are fields of their owners, so adding one cannot fail: without the
 * memory to grow, the map only gets slower. A map starts zeroed, and must not be moved. */
#ifndef UNDYING_BASE_MAP_H
#define UNDYING_BASE_MAP_H

#include "src/base/base.h"

struct ud_entry {
    struct ud_entry *next;
    uint64_t key[2];
};

struct ud_map {
    struct ud_entry **buckets; /* NULL while `only_bucket` does */
    struct ud_entry *only_bucket;
    uint32_t mask, count;
};

static inline uint32_t ud_map_hash(uint64_t first, uint64_t second)
{
    return (uint32_t)((first + second * 0xff51afd7ed558ccdU) * 0x9e3779b97f4a7c15U >> 32);
}

/* NULL if there is no entry with that key. UD_OWNER leads from an entry to its owner. */
static inline struct ud_entry *ud_map_find(const struct ud_map *map, uint64_t first,
                                           uint64_t second)
{
    struct ud_entry *entry =
        map->buckets ? map->buckets[ud_map_hash(first, second) & map->mask] : map->only_bucket;
    while (entry && (entry->key[0] != first || entry->key[1] != second))
        entry = entry->next;
    return entry;
}

void ud_map_add(struct ud_map *map, struct ud_entry *entry, uint64_t first, uint64_t second);
void ud_map_remove(struct ud_map *map, struct ud_entry *entry);

/* The entry after `entry` in no particular order, the first after NULL, and NULL after the last. */
struct ud_entry *ud_map_next(const struct ud_map *map, const struct ud_entry *entry);

/* Leaves the map empty. The entries are their owners'. */
void ud_map_free(struct ud_map *map);

#endif
