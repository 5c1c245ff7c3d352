/* Copying a range of a shape: the ragged ends by descent, all between them in strided loops. */
#include "src/datatype/copy.h"

/* Items that hold a list are copied a member at a time, over a tile of items small enough to stay
 * in any first-level cache. So the choice of loop is paid once a tile, not once a member. */
enum { TILE_BYTES = 4096, TILE_ITEMS = 64, LONG_ROW = 8 };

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

static void copy_items(const struct ud_type_shape *shape, struct row user, struct row packed,
                       uint64_t count, enum ud_direction direction);

/* Copies `count` whole instances of a shape: in order, unless the inner loop would be too short. */
static void copy_instances(const struct ud_type_shape *shape, struct row user, struct row packed,
                           uint64_t count, enum ud_direction direction)
{
    struct ud_loop outer = {count, user.stride, packed.stride};
    struct ud_loop inner = {shape->count, shape->stride, shape->item_size};
    if (inner.count < min(outer.count, LONG_ROW)) {
        struct ud_loop shorter = inner;
        inner = outer;
        outer = shorter;
    }
    user.at += shape->offset;
    if (!shape->list) {
        ud_move_grid(user.at, packed.at, shape->item_size, &outer, &inner, direction);
        return;
    }
    for (uint64_t i = 0; i < outer.count; i++)
        copy_items(shape, (struct row){user.at + i * outer.user_stride, inner.user_stride},
                   (struct row){packed.at + i * outer.packed_stride, inner.packed_stride},
                   inner.count, direction);
}

/* Copies the members from `member` up to `end` of one item, whose packed bytes start at `packed`.
 */
static void copy_members(const struct ud_list *list, const struct ud_struct_member *member,
                         const struct ud_struct_member *end, uintptr_t user, uintptr_t packed,
                         enum ud_direction direction)
{
    if (list->grains && member < end) {
        uint64_t size = end[-1].start + end[-1].shape.item_size - member->start;
        ud_move_grains(user + list->members[0].shape.offset, packed + member->start,
                       list->grain_size, list->grains + member->start / list->grain_size,
                       size / list->grain_size, direction);
        return;
    }
    for (; member < end; member++) {
        const struct ud_type_shape *shape = &member->shape;
        if (ud_shape_is_dense(shape))
            ud_move(user + shape->offset, packed + member->start, shape->item_size, direction);
        else
            copy_instances(shape, (struct row){.at = user},
                           (struct row){.at = packed + member->start}, 1, direction);
    }
}

/* Copies `count` whole items of the shape's kind, wherever the rows put them. */
static void copy_items(const struct ud_type_shape *shape, struct row user, struct row packed,
                       uint64_t count, enum ud_direction direction)
{
    if (!shape->list) {
        ud_move_grid(user.at, packed.at, shape->item_size, &(struct ud_loop){.count = 1},
                     &(struct ud_loop){count, user.stride, packed.stride}, direction);
        return;
    }
    const struct ud_struct_member *first = shape->list->members, *end = first + shape->list->length;
    uint64_t most = min(TILE_BYTES / shape->item_size, TILE_ITEMS);
    while (count) {
        uint64_t tile = min(count, most);
        if (tile < 4) {
            tile = 1;
            copy_members(shape->list, first, end, user.at, packed.at, direction);
        } else {
            for (const struct ud_struct_member *member = first; member < end; member++)
                copy_instances(&member->shape, user, shifted(packed, member->start), tile,
                               direction);
        }
        user.at += tile * user.stride;
        packed.at += tile * packed.stride;
        count -= tile;
    }
}

static const struct ud_struct_member *member_at(const struct ud_list *list, uint64_t offset)
{
    const struct ud_struct_member *member = list->members;
    for (size_t length = list->length; length > 1; length -= length / 2)
        if (member[length / 2].start <= offset)
            member += length / 2;
    return member;
}

/* Copies a range, which is not empty, of the one item at `user`. */
static void copy_part(const struct ud_type_shape *shape, uintptr_t user, uint64_t offset,
                      uintptr_t packed, uint64_t length, enum ud_direction direction)
{
    if (!shape->list) {
        ud_move(user + offset, packed, length, direction);
        return;
    }
    uint64_t end = offset + length;
    const struct ud_struct_member *first = member_at(shape->list, offset);
    const struct ud_struct_member *last = member_at(shape->list, end - 1);
    if (first < last) {
        uintptr_t origin = packed - offset;
        length = first[1].start - offset;
        copy_members(shape->list, first + 1, last, user, origin, direction);
        ud_shape_copy(&last->shape, user, 0, origin + last->start, end - last->start, direction);
    }
    ud_shape_copy(&first->shape, user, offset - first->start, packed, length, direction);
}

void ud_shape_copy(const struct ud_type_shape *shape, uintptr_t base, uint64_t offset,
                   uintptr_t packed, uint64_t length, enum ud_direction direction)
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
