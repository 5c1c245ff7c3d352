/* The memory behind the engine's store. All of it is reserved at set-up, and touched on first use.
 */
#include <stdlib.h>

#include "src/runtime/job.h"

static struct ud_chunk *chunks, *next_chunk;
static char *private_blocks, *next_block;

static size_t most_chunks(uint64_t window, int size_class)
{
    return ud_class_capacity(window, size_class) + (size_t)UD_MAX_LOANS;
}

size_t ud_window_size(uint64_t window)
{
    size_t size = 0;
    for (int i = 0; i < UD_CLASSES; i++)
        size += most_chunks(window, i) * (size_t)(UD_BLOCK_PREFIX + ud_class_size[i]);
    return size;
}

static struct ud_chunk *grow(struct ud_store *store, uint32_t size)
{
    (void)store;
    struct ud_chunk *chunk = next_chunk++;
    chunk->seal = (_Atomic uint64_t *)next_block;
    chunk->bytes = next_block + UD_BLOCK_PREFIX;
    atomic_init(chunk->seal, 0);
    next_block += UD_BLOCK_PREFIX + size;
    return chunk;
}

/* `memory` is the process's part of the shared segment, or NULL without one. */
bool ud_window_open(uint64_t window, void *memory)
{
    size_t count = 0;
    for (int i = 0; i < UD_CLASSES; i++)
        count += most_chunks(window, i);
    next_chunk = chunks = calloc(count, sizeof *chunks);
    next_block =
        memory ? memory : (private_blocks = aligned_alloc(UD_BLOCK_PREFIX, ud_window_size(window)));
    ud_store_init(&ud_job.engine.store, window, grow);
    return next_chunk && next_block;
}

void ud_window_close(void)
{
    free(chunks);
    free(private_blocks);
    chunks = NULL;
    private_blocks = NULL;
}
