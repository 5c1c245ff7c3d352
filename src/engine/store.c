#include "src/engine/store.h"

const uint32_t ud_class_size[UD_CLASSES] = {UD_SMALL_PAYLOAD, 4096, 32768, UD_MAX_CHUNK};

uint16_t ud_class_capacity(uint64_t window, int size_class)
{
    static const uint64_t parts_of_32[UD_CLASSES] = {1, 4, 11, 16};
    uint64_t capacity = window / 32 * parts_of_32[size_class] / ud_class_size[size_class];
    return (uint16_t)(capacity < 1024 ? capacity : 1024); /* what a transport queues for a peer */
}

void ud_store_init(struct ud_store *store, uint64_t window,
                   struct ud_chunk *(*grow)(struct ud_store *, uint32_t))
{
    store->grow = grow;
    for (int i = 0; i < UD_CLASSES; i++) {
        TAILQ_INIT(&store->classes[i].idle);
        ud_store_limit(store, i, ud_class_capacity(window, i));
    }
}

void ud_store_limit(struct ud_store *store, int size_class, uint16_t capacity)
{
    store->classes[size_class].capacity = store->classes[size_class].unborn = capacity;
    store->classes[size_class].keepable = (uint16_t)(capacity - capacity / 4);
}

static void unshelve(struct ud_chunk *chunk)
{
    TAILQ_REMOVE(&chunk->shelf->chunks, chunk, on_shelf);
    chunk->shelf->count--;
    chunk->shelf = NULL;
}

struct ud_chunk *ud_store_take(struct ud_store *store, struct ud_shelf *shelf, uint32_t length,
                               bool keep)
{
    uint8_t size_class = ud_class_of(length);
    struct ud_class *class = &store->classes[size_class];
    struct ud_chunk *chunk = TAILQ_FIRST(&class->idle);
    while (chunk && chunk->loans)
        chunk = TAILQ_NEXT(chunk, in_class);
    if (!chunk || (class->unborn && chunk->shelf)) {
        if (class->unborn)
            class->unborn--;
        chunk = store->grow(store, ud_class_size[size_class]);
        chunk->size_class = size_class;
        chunk->loans = 0;
    } else {
        TAILQ_REMOVE(&class->idle, chunk, in_class);
        if (chunk->shelf)
            unshelve(chunk);
    }
    uint64_t seal = atomic_load_explicit(chunk->seal, memory_order_relaxed);
    atomic_store_explicit(chunk->seal, seal + 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release); /* whoever sees new bytes sees the new seal */

    chunk->length = length;
    chunk->shelf = shelf;
    chunk->kept = keep;
    TAILQ_INSERT_TAIL(&shelf->chunks, chunk, on_shelf);
    shelf->count++;
    if (keep) {
        class->keepable--;
        shelf->kept[size_class]++;
    } else {
        TAILQ_INSERT_TAIL(&class->idle, chunk, in_class);
    }
    return chunk;
}

static void stop_keeping(struct ud_class *class, struct ud_chunk *chunk)
{
    chunk->kept = false;
    chunk->shelf->kept[chunk->size_class]--;
    class->keepable++;
}

void ud_store_make_spare(struct ud_store *store, struct ud_chunk *chunk)
{
    struct ud_class *class = &store->classes[chunk->size_class];
    stop_keeping(class, chunk);
    TAILQ_INSERT_TAIL(&class->idle, chunk, in_class);
}

void ud_store_release(struct ud_store *store, struct ud_chunk *chunk)
{
    struct ud_class *class = &store->classes[chunk->size_class];
    if (chunk->kept)
        stop_keeping(class, chunk);
    else
        TAILQ_REMOVE(&class->idle, chunk, in_class);
    unshelve(chunk);
    TAILQ_INSERT_HEAD(&class->idle, chunk, in_class);
}
