/* Where packed bytes lie in memory, as a tree of repetitions and lists. Knows no MPI.
 *
 * Offsets and strides are unsigned and wrap, which serves negative ones and absolute addresses. */
#ifndef UNDYING_DATATYPE_SHAPE_H
#define UNDYING_DATATYPE_SHAPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "src/base/array.h"

/* `count` items, `stride` apart from `offset` on. The empty shape is all zero. Bytes that are
 * dense and in order always come out as one item without a list. */
struct ud_type_shape {
    uintptr_t offset;
    uintptr_t stride;
    uint64_t count;
    uint64_t item_size;         /* packed */
    const struct ud_list *list; /* what an item holds; NULL: dense bytes */
};

struct ud_struct_member {
    uint64_t start; /* packed, within the list */
    struct ud_type_shape shape;
};

enum { UD_LARGEST_GRAIN = 16 };

/* No member is empty. Several shapes may share a list. */
struct ud_list {
    struct ud_list *older; /* in the arena */
    /* A long list of short dense members is also cut into grains of one size, which copy with no
     * branch to mispredict. These are their offsets from the first member; or NULL. */
    int32_t *grains;
    size_t grain_size; /* a power of two, up to UD_LARGEST_GRAIN */
    size_t length;
    struct ud_struct_member members[];
};

/* Owns the lists of one tree. A failure sticks, and gives an empty shape: check once at the end. */
struct ud_arena {
    struct ud_list *newest;
    bool out_of_memory;
    bool too_large; /* for 63 bits */
};

/* Shapes on their way to becoming one. Starts as all zero. */
struct ud_sequence {
    UD_ARRAY(struct ud_struct_member) members;
    uint64_t size;
};

static inline uint64_t ud_shape_size(const struct ud_type_shape *shape)
{
    return shape->count * shape->item_size;
}

static inline bool ud_shape_is_dense(const struct ud_type_shape *shape)
{
    return shape->count <= 1 && !shape->list;
}

static inline struct ud_type_shape ud_shape_bytes(uint64_t size)
{
    return (struct ud_type_shape){.count = size != 0, .item_size = size};
}

static inline struct ud_type_shape ud_shape_shift(struct ud_type_shape shape, uintptr_t distance)
{
    if (shape.count)
        shape.offset += distance;
    return shape;
}

struct ud_type_shape ud_shape_repeat(struct ud_arena *arena, struct ud_type_shape shape,
                                     uint64_t times, uintptr_t stride);
void ud_sequence_append(struct ud_arena *arena, struct ud_sequence *sequence,
                        struct ud_type_shape shape);
struct ud_type_shape ud_sequence_finish(struct ud_arena *arena, struct ud_sequence *sequence);
void ud_arena_free(struct ud_arena *arena);

#endif
