#include "src/datatype/shape.h"

#include <stdlib.h>
#include <string.h>

/* A list this short is copied into its parent, where its ends can merge with their neighbours.
 * Longer ones are shared, so that memory stays proportional to the constructors' arguments. */
enum { SHORT_LIST = 8 };

/* On average. With more, the table of grains would outweigh the list, and be no faster. */
enum { GRAINS_PER_MEMBER = 8 };

static const struct ud_type_shape empty;

static void push(struct ud_arena *arena, struct ud_sequence *sequence, struct ud_type_shape shape)
{
    size_t length = sequence->members.count;
    struct ud_type_shape *last = length ? &sequence->members.items[length - 1].shape : NULL;
    if (ud_shape_size(&shape) > INT64_MAX - sequence->size) {
        arena->too_large = true;
        return;
    }
    if (length && ud_shape_is_dense(last) && ud_shape_is_dense(&shape) &&
        last->offset + last->item_size == shape.offset) {
        last->item_size += shape.item_size;
    } else if (!UD_APPEND(&sequence->members, (struct ud_struct_member){sequence->size, shape})) {
        arena->out_of_memory = true;
        return;
    }
    sequence->size += ud_shape_size(&shape);
}

/* Optional, so a lack of memory is no error. */
static void cut_into_grains(struct ud_list *list, uint64_t size)
{
    const struct ud_struct_member *first = list->members, *end = first + list->length;
    size_t grain = UD_LARGEST_GRAIN;
    for (const struct ud_struct_member *member = first; member < end; member++) {
        intptr_t distance = (intptr_t)(member->shape.offset - first->shape.offset);
        if (!ud_shape_is_dense(&member->shape) || distance < INT32_MIN ||
            distance > INT32_MAX - (int64_t)member->shape.item_size)
            return;
        while (member->shape.item_size & (grain - 1))
            grain /= 2;
    }
    if (size / grain > GRAINS_PER_MEMBER * list->length)
        return;
    int32_t *next = list->grains = malloc(size / grain * sizeof *next);
    list->grain_size = grain;
    for (const struct ud_struct_member *member = first; next && member < end; member++)
        for (uint64_t at = 0; at < member->shape.item_size; at += grain)
            *next++ = (int32_t)(member->shape.offset - first->shape.offset + at);
}

/* Hands the list to the arena, and returns it as a single item. */
static struct ud_type_shape adopt(struct ud_arena *arena, struct ud_sequence *sequence)
{
    size_t length = sequence->members.count, bytes = length * sizeof(struct ud_struct_member);
    if (!length)
        return empty;
    struct ud_list *list = malloc(sizeof *list + bytes);
    if (list) {
        *list = (struct ud_list){.older = arena->newest, .length = length};
        memcpy(list->members, sequence->members.items, bytes);
    }
    free(sequence->members.items);
    if (!list) {
        arena->out_of_memory = true;
        return empty;
    }
    if (length > SHORT_LIST)
        cut_into_grains(list, sequence->size);
    arena->newest = list;
    return (struct ud_type_shape){.count = 1, .item_size = sequence->size, .list = list};
}

struct ud_type_shape ud_shape_repeat(struct ud_arena *arena, struct ud_type_shape shape,
                                     uint64_t times, uintptr_t stride)
{
    uint64_t size = ud_shape_size(&shape);
    if (!size || !times)
        return empty;
    if (times == 1)
        return shape;
    if (times > INT64_MAX / size) {
        arena->too_large = true;
        return empty;
    }
    if (ud_shape_is_dense(&shape) && stride == size) {
        shape.item_size *= times;
    } else if (shape.count == 1) {
        shape.count = times;
        shape.stride = stride;
    } else if (stride == shape.count * shape.stride) {
        shape.count *= times;
    } else {
        struct ud_sequence item = {0};
        push(arena, &item, shape);
        return ud_shape_repeat(arena, adopt(arena, &item), times, stride);
    }
    return shape;
}

void ud_sequence_append(struct ud_arena *arena, struct ud_sequence *sequence,
                        struct ud_type_shape shape)
{
    if (shape.count == 1 && shape.list && shape.list->length <= SHORT_LIST) {
        for (size_t i = 0; i < shape.list->length; i++)
            push(arena, sequence, ud_shape_shift(shape.list->members[i].shape, shape.offset));
    } else if (shape.count) {
        push(arena, sequence, shape);
    }
}

/* Whether the members are one shape, repeated at `stride`. */
static bool is_regular(const struct ud_struct_member *members, size_t length, uintptr_t stride)
{
    const struct ud_type_shape *first = &members[0].shape;
    for (size_t i = 1; i < length; i++) {
        const struct ud_type_shape *shape = &members[i].shape;
        if (shape->offset != first->offset + i * stride || shape->stride != first->stride ||
            shape->count != first->count || shape->item_size != first->item_size ||
            shape->list != first->list)
            return false;
    }
    return true;
}

struct ud_type_shape ud_sequence_finish(struct ud_arena *arena, struct ud_sequence *sequence)
{
    struct ud_struct_member *members = sequence->members.items;
    size_t times = sequence->members.count;
    if (!times)
        return empty;
    struct ud_type_shape first = members[0].shape;
    uintptr_t stride = times > 1 ? members[1].shape.offset - first.offset : 0;
    if (!is_regular(members, times, stride))
        return adopt(arena, sequence);
    free(members);
    return ud_shape_repeat(arena, first, times, stride);
}

void ud_arena_free(struct ud_arena *arena)
{
    while (arena->newest) {
        struct ud_list *list = arena->newest;
        arena->newest = list->older;
        free(list->grains);
        free(list);
    }
}
