/* Memory for operations and their messages: blocks in powers of two, cut from slabs that
 * are reserved ahead and touched on first use. Blocks are reused but never returned, so a
 * transport may look at a block's seal at any later time. */
#ifndef UNDYING_COLLECTIVE_POOL_H
#define UNDYING_COLLECTIVE_POOL_H

#include "src/wire/wire.h"

enum { UD_POOL_CLASSES = 40 };

struct ud_pool_block {
    _Alignas(16) _Atomic uint64_t seal; /* changes when the block is given back */
    union {
        struct ud_pool_block *next; /* while free */
        size_t size_class;
    };
};

/* Starts zeroed but for `grows`. */
struct ud_pool {
    struct ud_pool_block *free[UD_POOL_CLASSES];
    char *next, *end; /* what is left of the latest slab */
    void *slabs;
    size_t owned, promised; /* bytes */
    size_t taken;           /* blocks */
    bool grows;             /* by slabs of its own */
};

/* A pool of the caller's memory, which is aligned to a cache line. */
static UD_INLINE struct ud_pool ud_fixed_pool(char *memory, size_t size)
{
    return (struct ud_pool){.next = memory, .end = memory + size};
}

/* A class holds a power of two and this much more, for the structure in front of a message. */
enum { UD_POOL_SPARE = 112 };

static UD_INLINE size_t ud_pool_class(size_t size)
{
    return size <= UD_POOL_SPARE + 64 ? 6 : 64 - (size_t)__builtin_clzll(size - UD_POOL_SPARE - 1);
}

struct ud_pool_block *ud_pool_cut(struct ud_pool *pool, size_t size_class);

/* NULL if out of memory. */
static UD_INLINE void *ud_pool_take(struct ud_pool *pool, size_t size)
{
    size_t size_class = ud_pool_class(size);
    struct ud_pool_block *block = pool->free[size_class];
    if (block)
        pool->free[size_class] = block->next;
    else if (!(block = ud_pool_cut(pool, size_class)))
        return NULL;
    block->size_class = size_class;
    pool->taken++;
    return block + 1;
}

/* Takes NULL. */
static UD_INLINE void ud_pool_give(struct ud_pool *pool, void *memory)
{
    if (!memory)
        return;
    struct ud_pool_block *block = (struct ud_pool_block *)memory - 1;
    size_t size_class = block->size_class;
    atomic_store_explicit(&block->seal,
                          atomic_load_explicit(&block->seal, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    atomic_thread_fence(memory_order_release); /* whoever sees new bytes sees the new seal */
    block->next = pool->free[size_class];
    pool->free[size_class] = block;
    pool->taken--;
}

/* `bytes` lie in the block that was taken as `memory`. */
static UD_INLINE struct ud_payload ud_pool_payload(const void *memory, const void *bytes)
{
    const struct ud_pool_block *block = (const struct ud_pool_block *)memory - 1;
    return (struct ud_payload){bytes, &block->seal,
                               atomic_load_explicit(&block->seal, memory_order_relaxed), NULL};
}

/* Makes sure that the slabs hold all that has been promised, so that taking it allocates nothing.
 * False if out of memory. Subtract from `promised` to take a promise back. */
bool ud_pool_promise(struct ud_pool *pool, size_t bytes);

void ud_pool_free(struct ud_pool *pool);

#endif
