/* Copying a range of a shape: the ragged ends by descent, all between them in strided loops. */
#include "src/datatype/shape.h"

#include <string.h>

/* Items that hold a list are copied a member at a time, over a tile of items small enough to stay
 * in any first-level cache. So the choice of loop is paid once a tile, not once a member. */
enum { TILE_BYTES = 4096, TILE_ITEMS = 64 };

/* Equally spaced addresses. */
struct row {
    uintptr_t at;
    uintptr_t stride;
};

static struct row shifted(struct row row, uintptr_t distance)
{
    return (struct row){row.at + distance, row.stride};
}

static uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Copies `size` bytes as a head and a tail that may overlap. Their widths are constants, which
 * compile to plain moves; no byte outside the block is read or written. */
static inline __attribute__((always_inline)) void move(uintptr_t to, uintptr_t from, size_t size,
                                                       size_t head, size_t tail)
{
    memcpy((void *)to, (const void *)from, head);
    if (tail)
        memcpy((void *)(to + size - tail), (const void *)(from + size - tail), tail);
}

static inline __attribute__((always_inline)) void
move_each(struct row to, struct row from, uint64_t count, size_t size, size_t head, size_t tail)
{
#pragma GCC unroll 4
    for (; count; count--, to.at += to.stride, from.at += from.stride)
        move(to.at, from.at, size, head, tail);
}

static inline __attribute__((always_inline)) void move_sized(struct row to, struct row from,
                                                             uint64_t count, size_t size)
{
    if (size <= 8) {
        if (size == 8)
            move_each(to, from, count, 8, 8, 0);
        else if (size == 4)
            move_each(to, from, count, 4, 4, 0);
        else if (size > 4)
            move_each(to, from, count, size, 4, 4);
        else if (size == 1)
            move_each(to, from, count, 1, 1, 0);
        else if (size == 2)
            move_each(to, from, count, 2, 2, 0);
        else
            move_each(to, from, count, 3, 2, 1);
    } else if (size < 16) {
        move_each(to, from, count, size, 8, 8);
    } else if (size == 16) {
        move_each(to, from, count, 16, 16, 0);
    } else if (size <= 32) {
        move_each(to, from, count, size, 16, 16);
    } else if (size <= 48) {
        move_each(to, from, count, size, 32, 16);
    } else if (size <= 64) {
        move_each(to, from, count, size, 48, 16);
    } else if (size <= 96) {
        move_each(to, from, count, size, 64, 32);
    } else if (size <= 128) {
        move_each(to, from, count, size, 96, 32);
    } else {
        move_each(to, from, count, size, size, 0);
    }
}

static void copy_blocks(struct row user, struct row packed, uint64_t count, size_t size,
                        enum ud_direction direction)
{
    bool gather = direction == UD_GATHER;
    move_sized(gather ? packed : user, gather ? user : packed, count, size);
}

static inline __attribute__((always_inline)) void
copy_block(uintptr_t user, uintptr_t packed, size_t size, enum ud_direction direction)
{
    bool gather = direction == UD_GATHER;
    move_sized((struct row){.at = gather ? packed : user},
               (struct row){.at = gather ? user : packed}, 1, size);
}

static void copy_items(const struct ud_shape *shape, struct row user, struct row packed,
                       uint64_t count, enum ud_direction direction);

/* Copies `count` whole instances of a shape. Of the two loops, the longer goes inside. */
static void copy_instances(const struct ud_shape *shape, struct row user, struct row packed,
                           uint64_t count, enum ud_direction direction)
{
    user.at += shape->offset;
    if (shape->count < count) {
        for (uint64_t i = 0; i < shape->count; i++)
            copy_items(shape, shifted(user, i * shape->stride),
                       shifted(packed, i * shape->item_size), count, direction);
    } else {
        for (uint64_t i = 0; i < count; i++)
            copy_items(shape, (struct row){user.at + i * user.stride, shape->stride},
                       (struct row){packed.at + i * packed.stride, shape->item_size}, shape->count,
                       direction);
    }
}

/* Copies whole members of one item, whose packed bytes start at `packed`. */
static void copy_members(const struct ud_member *member, const struct ud_member *end,
                         uintptr_t user, uintptr_t packed, enum ud_direction direction)
{
    for (; member < end; member++) {
        const struct ud_shape *shape = &member->shape;
        if (ud_shape_is_dense(shape))
            copy_block(user + shape->offset, packed + member->start, shape->item_size, direction);
        else
            copy_instances(shape, (struct row){.at = user},
                           (struct row){.at = packed + member->start}, 1, direction);
    }
}

/* Copies `count` whole items of the shape's kind, wherever the rows put them. */
static void copy_items(const struct ud_shape *shape, struct row user, struct row packed,
                       uint64_t count, enum ud_direction direction)
{
    if (!shape->list) {
        copy_blocks(user, packed, count, shape->item_size, direction);
        return;
    }
    const struct ud_member *first = shape->list->members, *end = first + shape->list->length;
    uint64_t most = min(TILE_BYTES / shape->item_size, TILE_ITEMS);
    while (count) {
        uint64_t tile = min(count, most);
        if (tile < 4) {
            tile = 1;
            copy_members(first, end, user.at, packed.at, direction);
        } else {
            for (const struct ud_member *member = first; member < end; member++)
                copy_instances(&member->shape, user, shifted(packed, member->start), tile,
                               direction);
        }
        user.at += tile * user.stride;
        packed.at += tile * packed.stride;
        count -= tile;
    }
}

static const struct ud_member *member_at(const struct ud_list *list, uint64_t offset)
{
    const struct ud_member *member = list->members;
    for (size_t length = list->length; length > 1; length -= length / 2)
        if (member[length / 2].start <= offset)
            member += length / 2;
    return member;
}

/* Copies a range, which is not empty, of the one item at `user`. */
static void copy_part(const struct ud_shape *shape, uintptr_t user, uint64_t offset,
                      uintptr_t packed, uint64_t length, enum ud_direction direction)
{
    if (!shape->list) {
        copy_block(user + offset, packed, length, direction);
        return;
    }
    uint64_t end = offset + length;
    const struct ud_member *first = member_at(shape->list, offset);
    const struct ud_member *last = member_at(shape->list, end - 1);
    if (first < last) {
        uintptr_t origin = packed - offset;
        length = first[1].start - offset;
        copy_members(first + 1, last, user, origin, direction);
        ud_shape_copy(&last->shape, user, 0, origin + last->start, end - last->start, direction);
    }
    ud_shape_copy(&first->shape, user, offset - first->start, packed, length, direction);
}

void ud_shape_copy(const struct ud_shape *shape, uintptr_t base, uint64_t offset, uintptr_t packed,
                   uint64_t length, enum ud_direction direction)
{
    uint64_t size = shape->item_size, skip = offset % size;
    uintptr_t user = base + shape->offset + offset / size * shape->stride;
    if (skip && length) {
        uint64_t head = min(length, size - skip);
        copy_part(shape, user, skip, packed, head, direction);
        user += shape->stride;
        packed += head;
        length -= head;
    }
    uint64_t count = length / size, tail = length % size;
    if (count)
        copy_items(shape, (struct row){user, shape->stride}, (struct row){packed, size}, count,
                   direction);
    if (tail)
        copy_part(shape, user + count * shape->stride, 0, packed + count * size, tail, direction);
}
