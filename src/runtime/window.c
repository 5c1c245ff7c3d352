#include "src/runtime/window.h"

#include <stdlib.h>

#include "src/runtime/runtime.h"

static size_t most_chunks(uint64_t nominal, int size_class)
{
    return ud_class_capacity(nominal, size_class) + (size_t)UD_MAX_LOANS;
}

size_t ud_window_size(uint64_t nominal)
{
    size_t size = 0;
    for (int i = 0; i < UD_CLASSES; i++)
        size += most_chunks(nominal, i) * (size_t)(UD_BLOCK_PREFIX + ud_class_size[i]);
    return size;
}

static struct ud_chunk *grow(struct ud_store *store, uint32_t size)
{
    struct ud_window *window = &UD_OWNER(store, struct ud_runtime, broadcasts.engine.store)->window;
    struct ud_chunk *chunk = window->next_chunk++;
    chunk->seal = (_Atomic uint64_t *)window->next_block;
    chunk->bytes = window->next_block + UD_BLOCK_PREFIX;
    atomic_init(chunk->seal, 0);
    window->next_block += UD_BLOCK_PREFIX + size;
    return chunk;
}

bool ud_window_open(struct ud_runtime *runtime, uint64_t nominal)
{
    struct ud_window *window = &runtime->window;
    size_t count = 0;
    for (int i = 0; i < UD_CLASSES; i++)
        count += most_chunks(nominal, i);
    window->next_chunk = window->chunks = calloc(count, sizeof *window->chunks);
    if (!runtime->shm)
        window->private_blocks = aligned_alloc(UD_BLOCK_PREFIX, ud_window_size(nominal));
    window->next_block = runtime->shm ? ud_shm_window(runtime->shm) : window->private_blocks;
    ud_store_init(&runtime->broadcasts.engine.store, nominal, grow);
    return window->chunks && window->next_block;
}

void ud_window_close(struct ud_window *window)
{
    free(window->chunks);
    free(window->private_blocks);
    *window = (struct ud_window){0};
}
