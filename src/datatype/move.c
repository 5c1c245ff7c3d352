/* Each loop is written once, and inlined with constant widths, so that memcpy is a plain move. */
#include "src/datatype/move.h"

#include <stdbool.h>
#include <string.h>

#define SPECIALISED static inline __attribute__((always_inline)) void

struct cursor {
    uintptr_t at, step, row_step;
};

/* A head and a tail that may overlap, so that one pair of widths serves a range of sizes. */
SPECIALISED move(uintptr_t to, uintptr_t from, size_t size, size_t head, size_t tail)
{
    memcpy((void *)to, (const void *)from, head);
    if (tail)
        memcpy((void *)(to + size - tail), (const void *)(from + size - tail), tail);
}

/* Hides how a number came about. Otherwise the compiler turns multiples of a step back into a
 * chain of additions, whose latency allows only one block a cycle. */
static inline uintptr_t opaque(uintptr_t value)
{
    __asm__("" : "+r"(value));
    return value;
}

SPECIALISED move_row(struct cursor to, struct cursor from, uint64_t count, size_t size, size_t head,
                     size_t tail)
{
    uintptr_t to_leap = opaque(2 * to.step), from_leap = opaque(2 * from.step);
#pragma GCC unroll 2
    for (; count >= 2; count -= 2, to.at += to_leap, from.at += from_leap) {
        move(to.at, from.at, size, head, tail);
        move(to.at + to.step, from.at + from.step, size, head, tail);
    }
    if (count)
        move(to.at, from.at, size, head, tail);
}

SPECIALISED move_rows(struct cursor to, struct cursor from, uint64_t rows, uint64_t count,
                      size_t size, size_t head, size_t tail)
{
    for (; rows; rows--, to.at += to.row_step, from.at += from.row_step)
        move_row(to, from, count, size, head, tail);
}

SPECIALISED move_sized(struct cursor to, struct cursor from, uint64_t rows, uint64_t count,
                       size_t size)
{
    if (size > 128)
        move_rows(to, from, rows, count, size, size, 0);
    else if (size > 96)
        move_rows(to, from, rows, count, size, 96, 32);
    else if (size > 64)
        move_rows(to, from, rows, count, size, 64, 32);
    else if (size > 48)
        move_rows(to, from, rows, count, size, 48, 16);
    else if (size > 32)
        move_rows(to, from, rows, count, size, 32, 16);
    else if (size > 24)
        move_rows(to, from, rows, count, size, 16, 16);
    else if (size > 16)
        move_rows(to, from, rows, count, size, 16, 8);
    else if (size == 16)
        move_rows(to, from, rows, count, size, 16, 0);
    else if (size > 8)
        move_rows(to, from, rows, count, size, 8, 8);
    else if (size == 8)
        move_rows(to, from, rows, count, size, 8, 0);
    else if (size > 4)
        move_rows(to, from, rows, count, size, 4, 4);
    else if (size == 4)
        move_rows(to, from, rows, count, size, 4, 0);
    else if (size == 3)
        move_rows(to, from, rows, count, size, 2, 1);
    else if (size == 2)
        move_rows(to, from, rows, count, size, 2, 0);
    else
        move_rows(to, from, rows, count, size, 1, 0);
}

void ud_move(uintptr_t user, uintptr_t packed, size_t size, enum ud_direction direction)
{
    bool gather = direction == UD_PACK;
    move_sized((struct cursor){.at = gather ? packed : user},
               (struct cursor){.at = gather ? user : packed}, 1, 1, size);
}

void ud_move_grid(uintptr_t user, uintptr_t packed, size_t size, const struct ud_loop *outer,
                  const struct ud_loop *inner, enum ud_direction direction)
{
    struct cursor spread = {user, inner->user_stride, outer->user_stride};
    struct cursor dense = {packed, inner->packed_stride, outer->packed_stride};
    bool gather = direction == UD_PACK;
    move_sized(gather ? dense : spread, gather ? spread : dense, outer->count, inner->count, size);
}

SPECIALISED move_grains(uintptr_t user, uintptr_t packed, size_t size, const int32_t *offsets,
                        uint64_t count, enum ud_direction direction)
{
    if (direction == UD_PACK) {
#pragma GCC unroll 8
        for (uint64_t i = 0; i < count; i++)
            move(packed + i * size, user + (uintptr_t)offsets[i], size, size, 0);
    } else {
#pragma GCC unroll 8
        for (uint64_t i = 0; i < count; i++)
            move(user + (uintptr_t)offsets[i], packed + i * size, size, size, 0);
    }
}

void ud_move_grains(uintptr_t user, uintptr_t packed, size_t size, const int32_t *offsets,
                    uint64_t count, enum ud_direction direction)
{
    if (size == 1)
        move_grains(user, packed, 1, offsets, count, direction);
    else if (size == 2)
        move_grains(user, packed, 2, offsets, count, direction);
    else if (size == 4)
        move_grains(user, packed, 4, offsets, count, direction);
    else if (size == 8)
        move_grains(user, packed, 8, offsets, count, direction);
    else
        move_grains(user, packed, 16, offsets, count, direction);
}
