#include "src/runtime/window.h"

#include <stdlib.h>

#include "src/runtime/runtime.h"

_Static_assert(sizeof(struct ud_label) <= UD_BLOCK_PREFIX, "a label stands before its block");

enum { POOL_SIZE = 16 << 20 }; /* holds all that a large operation has under way to its mates */

static size_t most_chunks(uint64_t nominal, int size_class)
{
    return ud_class_capacity(nominal, size_class) + (size_t)UD_MAX_LOANS;
}

static size_t size_of_blocks(uint64_t nominal)
{
    size_t size = 0;
    for (int i = 0; i < UD_CLASSES; i++)
        size += most_chunks(nominal, i) * (size_t)(UD_BLOCK_PREFIX + ud_class_size[i]);
    return size;
}

size_t ud_window_size(uint64_t nominal)
{
    return size_of_blocks(nominal) + POOL_SIZE;
}

struct ud_pool ud_window_pool(const struct ud_runtime *runtime)
{
    uint64_t nominal = runtime->window.nominal;
    return runtime->shm
               ? ud_fixed_pool((char *)ud_shm_window(runtime->shm) + size_of_blocks(nominal),
                               POOL_SIZE)
               : (struct ud_pool){0};
}

struct ud_chunk *ud_window_grow(struct ud_store *store, uint32_t size)
{
    struct ud_window *window = &UD_OWNER(store, struct ud_runtime, broadcasts.engine.store)->window;
    struct ud_chunk *chunk = window->next_chunk++;
    chunk->label = (struct ud_label *)window->next_block;
    chunk->seal = &chunk->label->seal;
    chunk->bytes = window->next_block + UD_BLOCK_PREFIX;
    atomic_init(chunk->seal, 0);
    atomic_store_explicit(&chunk->label->capacity, size, memory_order_release);
    window->next_block += UD_BLOCK_PREFIX + size;
    return chunk;
}

const struct ud_label *ud_next_label(const struct ud_runtime *runtime, uint16_t mate,
                                     const struct ud_label *after)
{
    const char *first = ud_shm_window_of(runtime->shm, mate);
    const char *next = after ? (const char *)after + UD_BLOCK_PREFIX + after->capacity : first;
    const struct ud_label *label = (const struct ud_label *)next;
    return next < first + size_of_blocks(runtime->window.nominal) && label->capacity ? label : NULL;
}

bool ud_window_open(struct ud_runtime *runtime)
{
    struct ud_window *window = &runtime->window;
    uint64_t nominal = window->nominal;
    size_t count = 0;
    for (int i = 0; i < UD_CLASSES; i++)
        count += most_chunks(nominal, i);
    window->next_chunk = window->chunks = calloc(count, sizeof *window->chunks);
    if (!runtime->shm)
        window->private_blocks = aligned_alloc(UD_BLOCK_PREFIX, size_of_blocks(nominal));
    window->next_block = runtime->shm ? ud_shm_window(runtime->shm) : window->private_blocks;
    return window->chunks && window->next_block;
}

void ud_window_close(struct ud_window *window)
{
    free(window->chunks);
    free(window->private_blocks);
    *window = (struct ud_window){0};
}
