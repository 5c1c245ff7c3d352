/* The window: a process's bounded store of chunk copies, shared by all its streams.
 *
 * A chunk is either kept or spare. A kept one stays until its user releases it, because some rank
 * may still need it. A spare one only carries bytes to a transport, and gives way to any new chunk.
 * Part of each size class can never be kept, so there is always a spare chunk to be had, and no
 * stream can block another. */
#ifndef UNDYING_ENGINE_STORE_H
#define UNDYING_ENGINE_STORE_H

#include <sys/queue.h>

#include "src/wire/wire.h"

enum { UD_CLASSES = 4, UD_MIN_WINDOW = 4 << 20 };

TAILQ_HEAD(ud_chunks, ud_chunk);

/* One stream's chunks, oldest first. */
struct ud_shelf {
    struct ud_chunks chunks;
    uint16_t count, kept[UD_CLASSES];
};

/* What stands before a chunk's bytes in a window that node-mates can read. It says what a block
 * holds, so that they can find the chunks of a broadcast whose root has died. */
struct ud_label {
    _Atomic uint64_t seal;
    _Atomic uint32_t capacity; /* the block's bytes; 0 where the window's unused part begins */
    atomic_bool is_valid;      /* the rest is, and the chunk is kept */
    struct ud_header header;
};

struct ud_chunk {
    void *bytes;
    _Atomic uint64_t *seal;
    struct ud_label *label; /* NULL if nobody else can read the window */
    struct ud_shelf *shelf;
    TAILQ_ENTRY(ud_chunk) on_shelf, in_class;
    ud_position position;
    uint32_t length, turn;
    uint16_t in_flight;
    uint8_t flags, arrival;  /* of the header: what the root set, and how the chunk came here */
    uint8_t broadcast_class; /* the header's size class, which is the whole broadcast's */
    uint8_t size_class;
    uint8_t loans;
    bool kept;
};

struct ud_store {
    /* Gives a new chunk, with `bytes`, `seal` and `label` set. Called at most `capacity` times a
     * class, and once more for each chunk on loan. */
    struct ud_chunk *(*grow)(struct ud_store *store, uint32_t size);
    struct ud_class {
        struct ud_chunks idle; /* free ones, last freed first; then spare ones, oldest first */
        uint16_t capacity, unborn, keepable;
    } classes[UD_CLASSES];
};

extern const uint32_t ud_class_size[UD_CLASSES];

uint16_t ud_class_capacity(uint64_t window, int size_class);
void ud_store_init(struct ud_store *store, uint64_t window,
                   struct ud_chunk *(*grow)(struct ud_store *, uint32_t));

/* Sets the capacity, at least 4, of a class that has not been used yet. */
void ud_store_limit(struct ud_store *store, int size_class, uint16_t capacity);

static inline uint8_t ud_class_of(uint32_t length)
{
    uint8_t size_class = 0;
    while (length > ud_class_size[size_class])
        size_class++;
    return size_class;
}

/* How many chunks of a class a shelf may keep. The share shrinks as the store fills, which leaves
 * room for the streams that come later. */
static inline uint32_t ud_store_share(const struct ud_store *store, uint8_t size_class)
{
    return 2U * store->classes[size_class].keepable;
}

static inline bool ud_store_can_keep(const struct ud_store *store, const struct ud_shelf *shelf,
                                     uint8_t size_class)
{
    return shelf->kept[size_class] < ud_store_share(store, size_class);
}

/* Whether more than half of what a class can keep is taken. */
static inline bool ud_store_is_tight(const struct ud_store *store, uint8_t size_class)
{
    return 8U * store->classes[size_class].keepable < 3U * store->classes[size_class].capacity;
}

/* Puts a chunk at the end of the shelf, with its seal changed, for the caller to fill. */
struct ud_chunk *ud_store_take(struct ud_store *store, struct ud_shelf *shelf, uint32_t length,
                               bool keep);
void ud_store_make_spare(struct ud_store *store, struct ud_chunk *chunk);
void ud_store_release(struct ud_store *store, struct ud_chunk *chunk);

static inline struct ud_payload ud_chunk_payload(const struct ud_chunk *chunk)
{
    return (struct ud_payload){chunk->bytes, chunk->seal,
                               atomic_load_explicit(chunk->seal, memory_order_relaxed),
                               (uint8_t *)&chunk->loans};
}

#endif
