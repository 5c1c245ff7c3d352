/* The memory that mates can read: the engine's store, and a pool for the other collectives. All is
 * reserved at set-up, and touched on first use. */
#ifndef UNDYING_RUNTIME_WINDOW_H
#define UNDYING_RUNTIME_WINDOW_H

#include "src/collective/pool.h"
#include "src/engine/store.h"

#pragma GCC visibility push(hidden)

struct ud_runtime;

struct ud_window {
    uint64_t nominal; /* set-up's to fill in; the same for all mates */
    struct ud_chunk *chunks, *next_chunk;
    char *private_blocks; /* NULL if the blocks are in shared memory */
    char *next_block;
};

/* The bytes that a window of this nominal size takes. */
size_t ud_window_size(uint64_t nominal);

/* The blocks lie in the runtime's shared memory, if it has any. False if out of memory. */
bool ud_window_open(struct ud_runtime *runtime);
void ud_window_close(struct ud_window *window);

struct ud_pool ud_window_pool(const struct ud_runtime *runtime);

/* The store's `grow`. */
struct ud_chunk *ud_window_grow(struct ud_store *store, uint32_t size);

/* The blocks that a mate has used so far: the first after NULL, and NULL after the last. */
const struct ud_label *ud_next_label(const struct ud_runtime *runtime, uint16_t mate,
                                     const struct ud_label *after);

#pragma GCC visibility pop

#endif
