#include "src/collective/pool.h"

#include <stdlib.h>

enum { LINE = 64, FIRST_SLAB = 1024 };

static size_t block_size(size_t size_class)
{
    return sizeof(struct ud_pool_block) + UD_POOL_SPARE + ((size_t)1 << size_class);
}

static struct ud_pool_block *cut(struct ud_pool *pool, size_t size_class)
{
    struct ud_pool_block *block = (struct ud_pool_block *)pool->next;
    pool->next += block_size(size_class);
    atomic_init(&block->seal, 0);
    return block;
}

/* The rest of the old slab becomes free blocks, the largest first, so as to touch few pages. */
static bool add_slab(struct ud_pool *pool, size_t least)
{
    size_t size = (ud_max(least, ud_max(pool->owned / 2, FIRST_SLAB)) + LINE - 1) / LINE * LINE;
    void **slab = aligned_alloc(LINE, LINE + size);
    if (!slab)
        return false;
    for (size_t size_class = ud_pool_class(UD_MAX_CHUNK); size_class >= ud_pool_class(0);
         size_class--) {
        while ((size_t)(pool->end - pool->next) >= block_size(size_class)) {
            struct ud_pool_block *block = cut(pool, size_class);
            block->next = pool->free[size_class];
            pool->free[size_class] = block;
        }
    }
    *slab = pool->slabs;
    pool->slabs = slab;
    pool->next = (char *)slab + LINE;
    pool->end = pool->next + size;
    pool->owned += size;
    return true;
}

UD_RARE struct ud_pool_block *ud_pool_cut(struct ud_pool *pool, size_t size_class)
{
    size_t size = block_size(size_class);
    bool fits = (size_t)(pool->end - pool->next) >= size;
    return fits || (pool->grows && add_slab(pool, size)) ? cut(pool, size_class) : NULL;
}

bool ud_pool_promise(struct ud_pool *pool, size_t bytes)
{
    size_t wanted = pool->promised + bytes;
    if (wanted > pool->owned && !add_slab(pool, ud_max(bytes, wanted - pool->owned)))
        return false;
    pool->promised = wanted;
    return true;
}

void ud_pool_free(struct ud_pool *pool)
{
    for (void **slab = pool->slabs, **next = NULL; slab; slab = next) {
        next = *slab;
        free(slab);
    }
    *pool = (struct ud_pool){0};
}
